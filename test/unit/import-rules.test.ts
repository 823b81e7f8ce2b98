import { spawnSync } from 'node:child_process';
import { copyFileSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';

const root = join(__dirname, '..', '..');

// For each file: the modules that it may import at run time, may import only lazily, and may not import.
const rules = [
  {
    file: 'agent/a.ts',
    allowed: ['./tool', 'zod', 'ajv/dist/2020'],
    forbidden: ['@temporalio/worker', '@temporalio/activity', '../activities/ask', '../workflows/protocol'],
  },
  {
    file: 'workflows/a.ts',
    allowed: ['./protocol', './shared/usage', '@temporalio/workflow', '@temporalio/common'],
    forbidden: ['@anthropic-ai/sdk', 'zod', 'node:crypto', 'fs', '@temporalio/client', '../agent', '../activities/ask'],
  },
  { file: 'workflows/nested/a.ts', allowed: ['../protocol'], forbidden: ['../../agent/tool'] },
  {
    file: 'workflows/protocol.ts',
    allowed: ['./shared/usage', '@temporalio/common'],
    forbidden: ['@temporalio/workflow', './loop', 'node:fs', '../agent'],
  },
  {
    file: 'workflows/shared/a.ts',
    allowed: ['./usage', '../protocol', '@temporalio/common'],
    forbidden: ['@temporalio/workflow', '../loop', 'node:fs', '../../agent'],
  },
  {
    file: 'activities/a.ts',
    allowed: ['../agent/tool', '../workflows/protocol', '../workflows/shared/usage', '@anthropic-ai/sdk'],
    forbidden: ['../workflows', '../workflows/loop', '@temporalio/workflow', '../worker', '../client/agent-client'],
  },
  {
    file: 'worker/a.ts',
    allowed: ['../activities/ask', '../agent', '../workflows/protocol', '@temporalio/worker'],
    forbidden: ['../workflows', '../workflows/loop', '../client', '../cli/main', '../testing'],
  },
  {
    file: 'worker/server/a.ts',
    allowed: ['./ports', 'node:fs/promises', 'proper-lockfile', '../../workflows/protocol'],
    lazy: ['@temporalio/testing'],
    forbidden: ['@temporalio/worker', '../plugin', '../../activities/ask'],
  },
  {
    file: 'client/a.ts',
    allowed: ['../workflows/protocol', '../workflows/shared/usage', '@temporalio/client', 'node:crypto'],
    forbidden: ['../worker', '../worker/server/ports', '@temporalio/worker', '../workflows/loop', '../agent', 'zod'],
  },
  {
    file: 'cli/a.ts',
    allowed: ['../client', '../agent', '../worker/server/embedded-server', 'commander'],
    lazy: ['../worker', '../worker/plugin', '../testing', '@temporalio/worker'],
  },
  { file: 'cli/commands/a.ts', allowed: ['./worker', '../../worker/server/ports'], lazy: ['../../worker/plugin'] },
  { file: 'testing/a.ts', allowed: ['../worker', '../client', '@temporalio/worker'], forbidden: ['../cli/main'] },
];

const staticForms = (module) => [
  `import { a } from '${module}';`,
  `import a from '${module}';`,
  `import * as a from '${module}';`,
  `import '${module}';`,
  `export { a } from '${module}';`,
  `export * from '${module}';`,
  `require('${module}');`,
];
const namedForm = (module) => `import { a } from '${module}';`;
const lazyForm = (module) => `void import('${module}');`;
const typeForm = (module) => `import type { A } from '${module}';`;

/** The statements that the project's linter settings reject when they stand in `file`. */
function rejectedIn(file, statements) {
  const copy = mkdtempSync(join(tmpdir(), 'import-rules-'));
  try {
    copyFileSync(join(root, '.oxlintrc.json'), join(copy, '.oxlintrc.json'));
    mkdirSync(dirname(join(copy, file)), { recursive: true });
    let names = 0;
    const lines = statements.map((line) => line.replace(/ (a|A) /, (_, name) => ` ${name}${names++} `));
    writeFileSync(join(copy, file), lines.join('\n'));
    const linter = join(root, 'node_modules/oxlint/bin/oxlint');
    const { stdout } = spawnSync(process.execPath, [linter, '--format=json'], { cwd: copy, encoding: 'utf8' });
    const rejectedLines = JSON.parse(stdout)
      .diagnostics.filter(({ code }) => /no-(restricted-imports|unassigned-import|require-imports)/.test(code))
      .map(({ labels }) => labels[0].span.line);
    return statements.filter((_, index) => rejectedLines.includes(index + 1));
  } finally {
    rmSync(copy, { recursive: true });
  }
}

test.each(rules)('the linter holds $file to its imports', ({ file, allowed, lazy = [], forbidden = [] }) => {
  const bad = [...[...lazy, ...forbidden].flatMap(staticForms), ...forbidden.map(lazyForm)];
  const good = [...allowed.map(namedForm), ...lazy.map(lazyForm), ...[...lazy, ...forbidden].map(typeForm)];

  expect(rejectedIn(file, [...bad, ...good])).toEqual(bad);
});
