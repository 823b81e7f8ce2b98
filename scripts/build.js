// Compiles the package into a clean dist/.
const { spawnSync } = require('node:child_process');
const fs = require('node:fs');
const path = require('node:path');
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

async function build() {
  // Taken first, so that a file edited during the build counts as changed.
  const hash = sourceHash();
  fs.rmSync(dist, { recursive: true, force: true });
  compile();

  const cli = path.join(dist, 'cli', 'main.js');
  if (fs.existsSync(cli)) fs.chmodSync(cli, 0o755);

  const bundler = path.join(dist, 'worker', 'workflow-bundle.js');
  if (fs.existsSync(bundler)) await require(bundler).writePrebuiltBundle();

  stampBuild(hash);
}

build().catch((error) => {
  console.error(error);
  process.exit(1);
});
