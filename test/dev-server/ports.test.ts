import { once } from 'node:events';
import { createServer, Server, type AddressInfo } from 'node:net';
import { networkInterfaces } from 'node:os';
import { freePort, requirePort } from '../../dev-server/ports';
import { afterTest } from '../support/basics';

const onLinux = process.platform === 'linux' ? test : test.skip;
const withIpv6 = Object.values(networkInterfaces())
  .flat()
  .some(({ address }) => address === '::1')
  ? test
  : test.skip;

async function listenOn(host) {
  const server = createServer((socket) => socket.destroy()).listen(await freePort(), host);
  await once(server, 'listening');
  afterTest(() => void server.close());
  return (server.address() as AddressInfo).port;
}

async function expectBusy(port) {
  expect(await freePort(port)).not.toBe(port);
  await expect(requirePort(port, 'the server')).rejects.toThrow(`Port ${port} is in use.`);
}

onLinux('a port that answers is busy, even where the system lets a second server bind it', async () => {
  const port = await listenOn('127.0.0.1');
  // macOS and Windows allow a bind beside a server on 0.0.0.0. Linux allows one only on another address.
  const listen = Reflect.get(Server.prototype, 'listen');
  const binding = jest.spyOn(Server.prototype, 'listen').mockImplementation(function (wanted) {
    return listen.call(this, wanted, '127.0.0.2');
  });
  afterTest(() => binding.mockRestore());

  await expectBusy(port);
});

withIpv6('a port that answers on ::1 is busy, since localhost may mean either address', async () => {
  await expectBusy(await listenOn('::1'));
});

test('a port on which nothing answers is free', async () => {
  const port = await freePort();
  expect([await freePort(port), await requirePort(port, 'the server')]).toEqual([port, port]);
});
