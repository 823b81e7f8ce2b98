// A real S3 server on loopback: SeaweedFS, from PATH or else installed from conda-forge in the user's cache.
// It loads nothing of Jest's and nothing from the build, so that the chaos run can use it.
import { spawn, type ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import * as S3 from '@aws-sdk/client-s3';
import { freePort, LOOPBACK } from '../../dev-server/ports';
import { findOnPath } from '../../dev-server/temporal-binary';
import { installFromCondaForge, micromamba } from './conda-forge';

const START_WITHIN_MS = 80_000;
const bucket = 'test';
const region = 'us-east-1';
const credentials = { accessKeyId: 'made-up-key', secretAccessKey: 'made-up-secret' };

const onPath = findOnPath('weed');

export const canRunS3 = Boolean(onPath ?? micromamba);

export async function findS3Binary() {
  if (onPath) return onPath;
  if (!micromamba) throw new Error('Put weed (SeaweedFS) or micromamba on PATH.');
  return join(await installFromCondaForge('seaweedfs', 'seaweedfs>=4.18'), 'weed');
}

/**
 * `stop` kills it, and `start` brings it back on the same ports, with its data. That takes 15 seconds longer than the
 * first start, because SeaweedFS then holds back writes. `close` also deletes the data.
 */
export async function startS3Server() {
  const binary = await findS3Binary();
  const folder = mkdtempSync(join(tmpdir(), 'durable-claude-s3-'));
  const { args, endpoint, sockets } = await configure(folder);
  const clients: S3.S3Client[] = [];
  let child: ChildProcess | undefined;
  let exited: Promise<unknown> | undefined;

  function client(options: S3.S3ClientConfig = {}) {
    const fixed = { endpoint, region, credentials: { ...credentials }, forcePathStyle: true };
    // The mode `auto`, which a developer's profile may choose, would ask a cloud's metadata service.
    const made = new S3.S3Client({ ...fixed, defaultsMode: 'standard', ...options });
    clients.push(made);
    return made;
  }

  async function start() {
    if (child) return;
    // With no other variable or home, it finds no settings, proxy or keys of the developer's.
    const started = spawn(binary, args, { cwd: folder, env: { HOME: folder }, stdio: ['ignore', 'ignore', 'pipe'] });
    child = started;
    exited = once(started, 'close');
    let log = '';
    started.stderr.on('data', (text: Buffer) => (log = (log + text.toString()).slice(-4000)));
    const probe = client({ maxAttempts: 1 });
    for (const deadline = performance.now() + START_WITHIN_MS; ; await sleep(50)) {
      try {
        return await tryOut(probe);
      } catch (cause) {
        if (started.exitCode === null && performance.now() < deadline) continue;
        await stop();
        throw new Error(`SeaweedFS did not start: ${log}`, { cause });
      }
    }
  }

  async function stop() {
    child?.kill('SIGKILL');
    child = undefined;
    await exited;
    for (const socket of sockets) rmSync(socket, { force: true });
  }

  async function close() {
    for (const made of clients) made.destroy();
    await stop();
    rmSync(folder, { recursive: true, force: true });
  }

  await start().catch(async (error: unknown) => {
    await close();
    throw error;
  });
  /** For a child process whose client is the SDK's default one. */
  const env = {
    AWS_ENDPOINT_URL_S3: endpoint,
    AWS_REGION: region,
    AWS_ACCESS_KEY_ID: credentials.accessKeyId,
    AWS_SECRET_ACCESS_KEY: credentials.secretAccessKey,
    AWS_EC2_METADATA_DISABLED: 'true',
  };
  return { endpoint, bucket, env, client, start, stop, close };
}

async function configure(folder: string) {
  const keys = [{ accessKey: credentials.accessKeyId, secretKey: credentials.secretAccessKey }];
  const identities = [{ name: 'test', credentials: keys, actions: ['Admin', 'Read', 'List', 'Write'] }];
  writeFileSync(join(folder, 's3.json'), JSON.stringify({ identities }));

  const parts = ['s3', 'master', 'volume', 'filer'];
  const names = parts.flatMap((part) => [`${part}.port`, `${part}.port.grpc`]);
  const unique = new Set<number>();
  while (unique.size < names.length) unique.add(await freePort());
  const ports = [...unique];

  const flags = {
    ...Object.fromEntries(names.map((name, index) => [name, ports[index]])),
    dir: folder,
    ip: LOOPBACK,
    'ip.bind': LOOPBACK,
    'master.telemetry': false,
    'master.peers': 'none',
    'master.volumeSizeLimitMB': 256,
    'volume.max': 100,
    'volume.minFreeSpace': 0,
    'filer.localSocket': join(folder, 'filer.sock'),
    s3: true,
    's3.config': join(folder, 's3.json'),
    's3.localSocket': join(folder, 's3.sock'),
    's3.port.iceberg': 0,
    's3.iam': false,
  };
  const args = Object.entries(flags).map(([name, value]) => `-${name}=${value}`);
  // No flag moves these, and a server that is killed leaves them behind.
  const sockets = parts.map((part, index) => `/tmp/seaweedfs-${part}-grpc-${ports[index * 2 + 1]}.sock`);
  return { args: ['-logtostderr', 'server', ...args], sockets, endpoint: `http://${LOOPBACK}:${ports[0]}` };
}

/** The port opens before the server can keep anything. */
async function tryOut(client: S3.S3Client) {
  const object = { Bucket: bucket, Key: 'ready' };
  const options = { abortSignal: AbortSignal.timeout(10_000) };
  await client
    .send(new S3.HeadBucketCommand({ Bucket: bucket }), options)
    .catch(() => client.send(new S3.CreateBucketCommand({ Bucket: bucket }), options));
  await client.send(new S3.PutObjectCommand({ ...object, Body: Buffer.alloc(10_000) }), options);
  await (await client.send(new S3.GetObjectCommand(object), options)).Body!.transformToByteArray();
  await client.send(new S3.DeleteObjectCommand(object), options);
}
