// Bundles the console's app into dist/, so that users install none of its libraries.
const fs = require('node:fs');
const path = require('node:path');
const { buildSync } = require('esbuild');

const root = path.join(__dirname, '..');
const source = path.join(root, 'console', 'app');
const target = path.join(root, 'dist', 'console', 'app');

function licenseOf(folder) {
  const { name, version } = require(path.join(folder, 'package.json'));
  const file = fs.readdirSync(folder).find((each) => /^licen[cs]e/i.test(each));
  if (!file) throw new Error(`The console bundles ${name}, which has no licence file.`);
  return `${name} ${version}\n\n${fs.readFileSync(path.join(folder, file), 'utf8').trim()}\n`;
}

function buildConsole() {
  const { metafile } = buildSync({
    absWorkingDir: root,
    entryPoints: [path.join(source, 'main.tsx'), { in: path.join(source, 'styles', 'main.css'), out: 'main' }],
    entryNames: '[name]',
    outdir: target,
    bundle: true,
    minify: true,
    format: 'esm',
    // The Markdown parser's build for browsers decodes entities with innerHTML, which our content policy forbids.
    conditions: ['worker'],
    banner: { js: '/*! The licences of the bundled libraries are in licenses.txt. */' },
    legalComments: 'none',
    metafile: true,
  });
  for (const file of ['index.html', 'icon.svg']) fs.copyFileSync(path.join(source, file), path.join(target, file));
  const folders = Object.keys(metafile.inputs).flatMap((file) => /.*node_modules\/(?:@[^/]+\/)?[^/]+/.exec(file) ?? []);
  const licenses = [...new Set(folders)].sort().map((folder) => licenseOf(path.resolve(root, folder)));
  fs.writeFileSync(path.join(target, 'licenses.txt'), licenses.join(`\n${'-'.repeat(80)}\n\n`));
}

module.exports = { buildConsole };
