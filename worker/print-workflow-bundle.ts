// A program that prints the workflows' bundle. Nothing imports it, so it never becomes part of an application's bundle.
import { join } from 'node:path';
import { bundleWorkflowCode, DefaultLogger } from '@temporalio/worker';
import { withShortStackTraces } from './sdk/promise-stack-traces';

const workflowsPath = join(__dirname, '..', 'workflows', 'index.js');

void bundleWorkflowCode({ workflowsPath, logger: new DefaultLogger('ERROR') }).then(({ code }) =>
  process.stdout.write(withShortStackTraces(code)),
);
