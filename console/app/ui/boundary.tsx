import { Component, type ReactNode } from 'react';
import { Notice } from './parts';

/** Content that cannot be drawn, such as Markdown that is nested too deeply, costs only its own place on the page. */
export class Boundary extends Component<{ children: ReactNode }, { error?: Error }> {
  override state: { error?: Error } = {};

  static getDerivedStateFromError(error: Error): { error: Error } {
    return { error };
  }

  override render(): ReactNode {
    const { error } = this.state;
    return error ? <Notice>This cannot be shown: {error.message}</Notice> : this.props.children;
  }
}
