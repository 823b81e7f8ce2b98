// Each object is an S3 object, and its version is its ETag.
import type * as S3 from '@aws-sdk/client-s3';
import { z } from 'zod';
import { checkOptionsOf } from '../options/check';
import { satisfying, text, withMethods } from '../options/values';
import type { Store } from '../protocol/store';
import { checkKey, checkPrefix, isName } from './keys';

/** S3's limit. */
const DELETES_AT_ONCE = 1000;

/** The options of `s3Store`. */
export interface S3StoreOptions {
  /** An `S3Client` from `@aws-sdk/client-s3`. It has the endpoint, the credentials and the retries. */
  client: { send(command: object, options?: object): Promise<unknown> };
  /** It must exist. */
  bucket: string;
  /** A folder in the bucket, such as `agents/production`. Default: the whole bucket. */
  prefix?: string;
}

const OPTIONS = z.strictObject({
  client: withMethods<S3.S3Client>('an S3Client from @aws-sdk/client-s3', 'send'),
  bucket: text,
  // Some servers and proxies resolve these as they would in a path.
  prefix: satisfying<string>(
    'text with no "//", and no "." or ".." between its slashes',
    (prefix) => typeof prefix === 'string' && !/\/\/|(^|\/)\.\.?(\/|$)/.test(prefix),
  ).default(''),
});

/** A store on S3, or on any server like it that has conditional writes. It needs the package `@aws-sdk/client-s3`. */
export function s3Store(options: S3StoreOptions): Store {
  const { client, bucket: Bucket, prefix } = checkOptionsOf('s3Store', OPTIONS, options);
  const { GetObjectCommand, PutObjectCommand, ListObjectsV2Command, DeleteObjectsCommand } = loadSdk();
  const folder = `${prefix.replace(/\/$/, '')}/`.replace(/^\//, '');
  const inBucket = (key: string): string => folder + checkKey(key).join('/');
  return {
    async get(key, { signal: abortSignal } = {}) {
      const command = new GetObjectCommand({ Bucket, Key: inBucket(key) });
      try {
        const { Body, ETag } = await client.send(command, { abortSignal });
        const bytes = await Body!.transformToByteArray();
        // SeaweedFS answers so for a key that only has other keys below it.
        if (ETag === '""' && bytes.length === 0) return undefined;
        if (!ETag) throw new Error(`S3 gave no ETag for "${key}", so it could not be replaced safely.`);
        return { bytes, version: ETag };
      } catch (error) {
        // Not by its status, since a missing bucket is also a 404.
        if ((error as Error).name === 'NoSuchKey') return undefined;
        throw error;
      }
    },

    async put(key, bytes, { ifVersion, signal: abortSignal } = {}) {
      const condition = ifVersion === null ? { IfNoneMatch: '*' } : { IfMatch: ifVersion };
      const command = new PutObjectCommand({ Bucket, Key: inBucket(key), Body: bytes, ...condition });
      // No object has this version, and a server would take the empty header for no condition.
      if (ifVersion === '') return false;
      try {
        await client.send(command, { abortSignal });
        return true;
      } catch (error) {
        if (ifVersion !== undefined && isFailedCondition(error as S3.S3ServiceException)) return false;
        throw error;
      }
    },

    async *list(keyPrefix, { signal: abortSignal } = {}) {
      const Prefix = `${folder}${checkPrefix(keyPrefix).join('/')}/`;
      let ContinuationToken: string | undefined;
      do {
        const page = await client.send(new ListObjectsV2Command({ Bucket, Prefix, ContinuationToken }), {
          abortSignal,
        });
        const keys = (page.Contents ?? []).map(({ Key }) => Key!.slice(folder.length));
        // Other tools leave objects that are not ours, such as the empty ones that stand for folders.
        yield* keys.filter((key) => key.split('/').every(isName));
        ContinuationToken = page.NextContinuationToken;
      } while (ContinuationToken);
    },

    async delete(keys, { signal: abortSignal } = {}) {
      const objects = keys.map((key) => ({ Key: inBucket(key) }));
      for (let from = 0; from < objects.length; from += DELETES_AT_ONCE) {
        const Delete = { Objects: objects.slice(from, from + DELETES_AT_ONCE), Quiet: true };
        const { Errors = [] } = await client.send(new DeleteObjectsCommand({ Bucket, Delete }), { abortSignal });
        const failures = Errors.filter(({ Code }) => Code !== 'NoSuchKey');
        if (failures.length === 0) continue;
        const { Key, Code, Message } = failures[0]!;
        const others = failures.length > 1 ? `, nor ${failures.length - 1} more` : '';
        throw new Error(`S3 did not delete "${Key}" from the bucket "${Bucket}" (${Code}: ${Message})${others}.`);
      }
    },
  };
}

/** The object has another version, or another request is changing it, or it has gone. */
function isFailedCondition({ name, $metadata }: S3.S3ServiceException): boolean {
  return $metadata?.httpStatusCode === 412 || name === 'ConditionalRequestConflict' || name === 'NoSuchKey';
}

function loadSdk(): typeof S3 {
  // A bundler lets a `require` inside `try` stay unresolved, so a program with no AWS SDK can still be bundled.
  try {
    // oxlint-disable-next-line no-require-imports -- Not `import()`, so that a missing package is an error at start-up.
    return require('@aws-sdk/client-s3') as typeof S3;
  } catch (cause) {
    if (!String(cause).includes("Cannot find module '@aws-sdk/client-s3'")) throw cause;
    throw new Error('A store on S3 needs the AWS SDK. Install it with: npm install @aws-sdk/client-s3', { cause });
  }
}
