import { createCipheriv, createDecipheriv, randomBytes } from 'node:crypto';
import type { Payload, PayloadCodec } from '@temporalio/common';
import { temporal } from '@temporalio/proto';

const ENCODING = 'binary/encrypted';
const CIPHER = 'aes-256-gcm';
const IV_BYTES = 12;
const TAG_BYTES = 16;

const PayloadProto = temporal.api.common.v1.Payload;

/** Encrypts with the key named `current`. The other keys still decrypt what was written before a rotation. */
export function aesGcmCodec(keys: Record<string, Uint8Array>, current: string): PayloadCodec {
  const byId = new Map(Object.entries(keys));
  const keyOf = (id: string): Uint8Array => {
    const key = byId.get(id);
    if (key?.length !== 32) throw new Error(`The codec needs a 32-byte key named ${JSON.stringify(id)}.`);
    return key;
  };
  const currentKey = keyOf(current);

  function encrypt(payload: Payload): Payload {
    const iv = randomBytes(IV_BYTES);
    const cipher = createCipheriv(CIPHER, currentKey, iv);
    const sealed = [cipher.update(PayloadProto.encode(payload).finish()), cipher.final()];
    return {
      metadata: { encoding: Buffer.from(ENCODING), 'encryption-key-id': Buffer.from(current) },
      data: Buffer.concat([iv, ...sealed, cipher.getAuthTag()]),
    };
  }

  function decrypt(payload: Payload): Payload {
    const field = (name: string): string => Buffer.from(payload.metadata?.[name] ?? []).toString();
    if (field('encoding') !== ENCODING) return payload;
    const data = payload.data ?? new Uint8Array();
    const decipher = createDecipheriv(CIPHER, keyOf(field('encryption-key-id')), data.subarray(0, IV_BYTES), {
      authTagLength: TAG_BYTES,
    });
    decipher.setAuthTag(data.subarray(-TAG_BYTES));
    return PayloadProto.decode(Buffer.concat([decipher.update(data.subarray(IV_BYTES, -TAG_BYTES)), decipher.final()]));
  }

  return { encode: async (payloads) => payloads.map(encrypt), decode: async (payloads) => payloads.map(decrypt) };
}
