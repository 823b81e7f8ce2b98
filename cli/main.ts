#!/usr/bin/env node
import { Console } from 'node:console';
import { exit, fail, handleSignals } from './lifetime';
import { createProgram } from './program';

// Stdout is for the answer, whatever an agents file or a tool logs.
globalThis.console = new Console(process.stderr);
handleSignals();
createProgram()
  .parseAsync()
  .then(() => exit(0), fail);
