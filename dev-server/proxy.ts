import type { ConnectionOptions } from '@temporalio/client';

const LOOPBACK_ADDRESS = /^(localhost|127(\.\d+){3}|\[::1\])(:\d+)?$/i;

/** gRPC sends even a connection to this machine through `https_proxy`, and a proxy elsewhere cannot reach it. */
export function bypassProxyFor(address: string): Pick<ConnectionOptions, 'channelArgs'> {
  return LOOPBACK_ADDRESS.test(address) ? { channelArgs: { 'grpc.enable_http_proxy': 0 } } : {};
}
