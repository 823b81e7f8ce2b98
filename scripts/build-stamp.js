// Tells whether dist/ matches its sources. Compares content, because checkouts and copies change modification times.
const { createHash } = require('node:crypto');
const fs = require('node:fs');
const path = require('node:path');
const { include: sourceFolders } = require('../tsconfig.build.json');

const root = path.join(__dirname, '..');
const stampFile = path.join(root, 'dist', '.source-hash');
const buildSettings = [
  'package.json',
  'package-lock.json',
  'tsconfig.build.json',
  'scripts/build.js',
  'scripts/build-console.js',
];

function sourceHash() {
  const sources = sourceFolders
    .filter((folder) => fs.existsSync(path.join(root, folder)))
    .flatMap((folder) =>
      fs.readdirSync(path.join(root, folder), { recursive: true }).map((file) => path.join(folder, file)),
    )
    .filter((file) => /\.(tsx?|css|html|svg)$/.test(file));
  const hash = createHash('sha256');
  for (const file of [...buildSettings, ...sources].sort((a, b) => (a < b ? -1 : 1))) {
    hash.update(`\0${file}\0`).update(fs.readFileSync(path.join(root, file)));
  }
  return hash.digest('hex');
}

function stampBuild(hash) {
  fs.writeFileSync(stampFile, hash);
}

function isBuildCurrent() {
  return fs.existsSync(stampFile) && fs.readFileSync(stampFile, 'utf8') === sourceHash();
}

module.exports = { isBuildCurrent, sourceHash, stampBuild };
