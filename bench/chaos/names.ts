// Everything in the run is named after its place in the plan, so that the checks need none of the product's own ids.
//
//   customer-7                  a conversation
//   customer-7/m2               a message
//   customer-7/m2/s1            a step, which is one Claude request
//   customer-7/m2/s1/c3         a call, and the task of the sub-agent that it may start
//   customer-7/m2/s1/c3/s1      that sub-agent's first step
import { randomBytes } from 'node:crypto';

export function customerOf(place: string): string {
  return place.split('/')[0] as string;
}

export function customersIn(value: unknown): string[] {
  return [...new Set(JSON.stringify(value).match(/customer-\d+/g))];
}

/** Each reply and each tool result carries a stamp of its own, which tells one attempt's work from another's. */
export function newStamp(): string {
  return `stamp-${randomBytes(8).toString('hex')}`;
}

export function stampsIn(value: unknown): string[] {
  return JSON.stringify(value).match(/stamp-[0-9a-f]{16}/g) ?? [];
}
