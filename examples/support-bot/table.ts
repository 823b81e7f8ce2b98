// A stand-in for a database table, for one process. It is kept in memory, and in a file once it has a folder.
import { existsSync, mkdirSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';

export class Table<Row> extends Map<string, Row> {
  private file?: string;

  constructor(private readonly name: string) {
    super();
  }

  keepIn(folder: string): void {
    mkdirSync(folder, { recursive: true });
    this.file = join(folder, `${this.name}.json`);
    const rows = existsSync(this.file) ? (JSON.parse(readFileSync(this.file, 'utf8')) as [string, Row][]) : [];
    for (const [key, row] of rows) super.set(key, row);
  }

  override set(key: string, row: Row): this {
    super.set(key, row);
    if (!this.file) return this;
    // A crash while writing then leaves the old file whole.
    writeFileSync(`${this.file}.new`, JSON.stringify([...this]));
    renameSync(`${this.file}.new`, this.file);
    return this;
  }
}
