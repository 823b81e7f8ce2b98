// Compiles the package into a clean dist/.
const { execFileSync, spawnSync } = require('node:child_process');
const fs = require('node:fs');
const path = require('node:path');
const { buildConsole } = require('./build-console');
const { sourceHash, stampBuild } = require('./build-stamp');

const root = path.join(__dirname, '..');
const dist = path.join(root, 'dist');

function compile() {
  const manifest = require.resolve('typescript/package.json');
  const tsc = path.join(path.dirname(manifest), require(manifest).bin.tsc);
  const { status } = spawnSync(process.execPath, [tsc, '-p', 'tsconfig.build.json'], {
    cwd: root,
    stdio: ['ignore', process.stderr, process.stderr],
  });
  if (status !== 0) process.exit(status ?? 1);
}

function build() {
  // Taken first, so that a file edited during the build counts as changed.
  const hash = sourceHash();
  fs.rmSync(dist, { recursive: true, force: true });
  compile();
  buildConsole();

  const cli = path.join(dist, 'cli', 'main.js');
  if (fs.existsSync(cli)) fs.chmodSync(cli, 0o755);

  const bundler = path.join(dist, 'worker', 'print-workflow-bundle.js');
  const code = execFileSync(process.execPath, [bundler], { encoding: 'utf8', maxBuffer: Infinity });
  const { version } = require('@temporalio/worker/package.json');
  fs.writeFileSync(path.join(dist, 'worker', 'prebuilt-workflows.json'), JSON.stringify({ version, code }));

  stampBuild(hash);
}

build();
