// The built app. It holds no data, so it is served without the token.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';

const TYPES = {
  'main.js': 'text/javascript',
  'main.css': 'text/css',
  'icon.svg': 'image/svg+xml',
  'licenses.txt': 'text/plain',
  'index.html': 'text/html',
};

/** Any path that is not a file's gets the page, which knows its own screens. */
export function loadAssets(): (path: string) => Response {
  const files = new Map(
    Object.entries(TYPES).map(([name, type]) => [
      `/${name}`,
      { type, text: readFileSync(join(__dirname, 'app', name), 'utf8') },
    ]),
  );
  return (path) => {
    const file = files.get(path) ?? files.get('/index.html');
    return new Response(file?.text, { headers: { 'content-type': `${file?.type}; charset=utf-8` } });
  };
}
