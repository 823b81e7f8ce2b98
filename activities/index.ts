import type { Activities } from '../protocol/internal/activities';
import { askClaude } from './claude/ask';
import { pin } from './claude/pin';
import { summarize } from './claude/summarize';
import { archive, notify } from './hooks';
import type { Host } from './runtime/worker-state';
import { copyPage } from './runtime/workflow-link';
import { runTool } from './tools/run-tool';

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
