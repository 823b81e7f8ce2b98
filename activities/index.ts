import type { Activities } from '../workflows/protocol';
import { askClaude } from './ask-claude';
import { archive, notify } from './hooks';
import type { Host } from './host';
import { pin } from './pin';
import { runTool } from './run-tool';
import { summarize } from './summarize';
import { copyPage } from './workflow-link';

export function createActivities(host: Host): Activities {
  return {
    'claudeAgent.pin': (request) => pin(host, request),
    'claudeAgent.ask': (request) => askClaude(host, request),
    'claudeAgent.tool': (request) => runTool(host, request),
    'claudeAgent.notify': (request) => notify(host, request),
    'claudeAgent.summarize': (request) => summarize(host, request),
    'claudeAgent.archive': (request) => archive(host, request),
    'claudeAgent.copy': (request) => copyPage(host, request),
  };
}
