import { defineAgent, mcpServer, type Agent } from 'durable-claude';
import { fileTools } from './file-tools';

const FILESYSTEM_SERVER = require.resolve('@modelcontextprotocol/server-filesystem/dist/index.js');

// #region agent
export function createCodeAssistant(folder: string): Agent {
  const files = mcpServer({
    name: 'files',
    command: process.execPath,
    args: [FILESYSTEM_SERVER, folder],
    // The server can also write, and that must go through the approval on writeFile.
    tools: ['list_directory', 'search_files'],
  });
  return defineAgent({
    name: 'code-assistant',
    system: 'You work on the code in one folder. Read a file before you change it. A person approves each write.',
    tools: [...fileTools(folder), files],
    // A read that follows a write in the same reply must see that write.
    parallelCalls: false,
  });
}
// #endregion

/** For the CLI's `--agents`: it works in the current folder. */
export const codeAssistant = createCodeAssistant(process.cwd());
