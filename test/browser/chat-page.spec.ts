import { expect } from '@playwright/test';
import { fault, startFakeClaude } from 'durable-claude/testing';
import { address, test } from './examples';

test("the manual's page streams, resumes after a reload, stops, and hides text that is taken back", async ({
  page,
  launch,
  afterTest,
}) => {
  const claude = await startFakeClaude({
    script: [fault.silence('Once upon'), fault.cut('Half of', { holdMs: 1000 }), 'The end.'],
  });
  afterTest(() => claude.close());
  const env = { ...claude.env(process.env), TEMPORAL_ADDRESS: address };
  const { output } = await launch(['examples/chat-page/server.ts'], env, /Open http\S+\n/);
  await page.goto(/Open (\S+)/.exec(output)[1]);
  const say = (text) =>
    page
      .getByRole('textbox')
      .fill(text)
      .then(() => page.keyboard.press('Enter'));

  // A second click on Send finds the field empty.
  await page.getByRole('textbox').fill('A story');
  await page.locator('form').evaluate((form) => (form.requestSubmit(), form.requestSubmit()));
  await expect(page.locator('p')).toHaveText(['A story', 'Once upon']);
  await page.reload();
  await expect(page.locator('p')).toHaveText(['A story', 'Once upon']);
  await page.getByRole('button', { name: 'Stop' }).click();
  await say('Finish it');
  await expect(page.locator('p')).toHaveText(['A story', 'Once upon', 'Finish it', 'The end.']);
});
