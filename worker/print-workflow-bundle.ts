// A program that prints the workflows' bundle. Nothing imports it, so it never becomes part of an application's bundle.
import { bundleWorkflowCode, DefaultLogger } from '@temporalio/worker';
import { withShortStackTraces } from './sdk/promise-stack-traces';
import { workflowFiles } from './workflow-bundle';

const { workflowsPath, interceptor } = workflowFiles(__dirname);
const logger = new DefaultLogger('ERROR');

void bundleWorkflowCode({ workflowsPath, workflowInterceptorModules: [interceptor], logger }).then(({ code }) =>
  process.stdout.write(withShortStackTraces(code)),
);
