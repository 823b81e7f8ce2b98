import * as sdk from '@anthropic-ai/sdk/tools/agent-toolset/node';
import { defineAgent, fromRunnableTool, type Agent } from '../../agent';
import { guarded, namesSecret } from './private-files';

/** The agent that is served when no agents file is given. The SDK's tools keep it inside `workdir`. */
export function createAssistant(workdir: string): Agent {
  const forSecrets = { approval: { when: (input: unknown) => namesSecret(input, workdir) } };
  return defineAgent({
    name: 'assistant',
    system:
      'You are a code assistant, working in one folder. Look at the files before you answer, and name those that ' +
      'you used. A person approves each write and edit, and each look into a hidden file or a key. grep leaves those ' +
      'out unless its path names them. Your answer is shown in a terminal, so keep it short and plain.',
    tools: [
      fromRunnableTool(guarded(sdk.betaReadTool({ workdir }), workdir), forSecrets),
      fromRunnableTool(guarded(sdk.betaGlobTool({ workdir }), workdir)),
      fromRunnableTool(guarded(sdk.betaGrepTool({ workdir }), workdir), forSecrets),
      fromRunnableTool(guarded(sdk.betaWriteTool({ workdir }), workdir), { shared: true, approval: true }),
      // A repeated edit could apply twice.
      fromRunnableTool(guarded(sdk.betaEditTool({ workdir }), workdir), {
        shared: true,
        approval: true,
        atMostOnce: true,
      }),
    ],
  });
}
