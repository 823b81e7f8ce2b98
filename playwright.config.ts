import { defineConfig } from '@playwright/test';
import { findOnPath } from './dev-server/temporal-binary';

const executablePath = process.env.CHROMIUM ?? findOnPath('chromium');
if (!executablePath) throw new Error('The browser tests need `chromium` on PATH, or its path in CHROMIUM.');

export default defineConfig({
  testDir: 'test/browser',
  testMatch: '*.spec.ts',
  globalSetup: './test/browser/global-setup.js',
  workers: 1,
  timeout: 120_000,
  expect: { timeout: 30_000 },
  reporter: 'list',
  use: { launchOptions: { executablePath, args: ['--disable-quic'] } },
});
