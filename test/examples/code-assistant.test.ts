import { execFile } from 'node:child_process';
import { mkdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { createCodeAssistant } from '../../examples/code-assistant/agent';
import { fakeScript, TASK } from '../../examples/code-assistant/fake-script';
import { fileTools } from '../../examples/code-assistant/file-tools';
import { newFolder, toolNamesIn } from '../fixtures/mcp';
import { afterTest, newId, stage, untilStatus } from '../support';
import { keepInheritedStderr } from '../support/logs';

test('it runs with no key, and the read after an approved write sees that write', async () => {
  const running = promisify(execFile)(process.execPath, [
    'node_modules/jiti/lib/jiti-cli.mjs',
    'examples/code-assistant/main.ts',
  ]);
  afterTest(() => running.child.kill());
  running.child.stdin.write('y\n');
  const { stdout } = await running;
  expect(stdout).toContain('Claude is not called');
  expect(stdout).toMatch(/files__search_files .*\nreadFile .*\nwriteFile [^]*Allow writeFile\?/);
  expect(stdout).toContain('inbox.js now reads:\nexport const receive =');
});

test('a denied write changes nothing, and the MCP server offers no way round it', async () => {
  keepInheritedStderr();
  const folder = newFolder();
  writeFileSync(join(folder, 'mail.js'), 'recieve();');
  const { agents, claude, startWorker } = await stage({ script: fakeScript });
  await startWorker(createCodeAssistant(folder));
  const chat = agents.conversation('code-assistant', { id: newId() });
  const turn = await chat.send(TASK);
  const { approvals } = await untilStatus(chat, 'needs_approval');
  expect(approvals).toMatchObject([{ tool: 'writeFile', input: { path: 'mail.js', content: 'receive();' } }]);
  await chat.deny(approvals[0].id, { reason: 'Callers use that name' });
  expect((await turn.result()).text).toContain('Callers use that name');
  expect(readFileSync(join(folder, 'mail.js'), 'utf8')).toBe('recieve();');
  expect(toolNamesIn(claude.requests[0])).toEqual([
    'readFile',
    'writeFile',
    'files__list_directory',
    'files__search_files',
  ]);
});

test('the file tools stay inside the folder and away from hidden files', async () => {
  const outer = newFolder();
  const folder = join(outer, 'project');
  mkdirSync(folder);
  for (const file of ['outside.txt', 'project/.env']) writeFileSync(join(outer, file), 'kept');
  symlinkSync('../outside.txt', join(folder, 'to-outside'));
  symlinkSync('.env', join(folder, 'to-env'));
  const [read, write] = fileTools(folder).map((tool: any) => (path) => tool.body.run({ path, content: 'new' }));

  for (const path of ['../outside.txt', join(outer, 'outside.txt'), 'to-outside', '.env', 'to-env']) {
    await expect(read(path)).rejects.toMatchObject({ name: 'ToolError' });
    await expect(write(path)).rejects.toMatchObject({ name: 'ToolError' });
  }
  for (const file of ['outside.txt', 'project/.env']) expect(readFileSync(join(outer, file), 'utf8')).toBe('kept');
  await expect(read('src/a.js')).rejects.toMatchObject({ name: 'ToolError' });
  await write('src/a.js');
  expect(await read('src/a.js')).toBe('new');
});
