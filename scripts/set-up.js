// Makes a clone ready to run: installs and builds, each only when needed. Uses nothing but Node.
const { spawnSync } = require('node:child_process');
const fs = require('node:fs');
const path = require('node:path');
const { isBuildCurrent } = require('./build-stamp');

const root = path.join(__dirname, '..');
const modules = path.join(root, 'node_modules');

function isInstallCurrent() {
  // A linked folder belongs to another checkout, and `npm ci` would empty it.
  if (fs.lstatSync(modules, { throwIfNoEntry: false })?.isSymbolicLink()) return true;

  // npm writes this record last, so an interrupted install has none.
  const record = path.join(modules, '.package-lock.json');
  if (!fs.existsSync(record)) return false;
  const installed = require(record).packages;
  return Object.entries(require('../package-lock.json').packages).every(([location, wanted]) =>
    location in installed ? installed[location].version === wanted.version : location === '' || wanted.optional,
  );
}

function run(activity, command) {
  console.error(`${activity}...`);
  // stdin and stdout belong to the command that follows: they carry its prompt and its answer.
  const { status } = spawnSync(command, { cwd: root, shell: true, stdio: ['ignore', process.stderr, process.stderr] });
  if (status === 0) return;
  console.error(`Set-up stopped because \`${command}\` failed.`);
  process.exit(status ?? 1);
}

if (!isInstallCurrent()) run('Installing dependencies', 'npm ci --include=dev --no-audit --no-fund');
if (!isBuildCurrent()) run('Building', 'node scripts/build.js');
