// A contender and its worker share this file because each type refers to the other.
import type { Client } from '@temporalio/client';
import type { Child } from '../rig/child';
import type { Task } from '../task';
import type { Settings, WorkerCalls } from './settings';

export interface Contender {
  name: string;
  label: string;
  /** The program of its worker process. */
  file: string;
  store: 'temporal' | 'postgres';
  isOurs?: boolean;
  settings?: Partial<Settings>;
  run(this: void, worker: Worker, task: Task): Promise<string>;
  /** For a contender whose caller dies with its worker, and whose next worker must be launched by someone. */
  rejoin?(this: void, worker: Worker, task: Task): Promise<string>;
  stored(worker: Worker, task: Task): Promise<{ bytes: number; events?: number }>;
}

export interface Worker {
  contender: Contender;
  settings: Settings;
  process: Child<WorkerCalls>;
  client: Client;
}
