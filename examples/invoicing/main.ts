import { startHarness } from 'durable-claude/testing';
import { anthropic, assistant } from './agents';
import { startCompany } from './fake-company';
import { fakeScript } from './fake-script';
import { firstDay, invoicePaid, restOfMonth } from './story';

async function main(): Promise<void> {
  console.log('Claude is not called: a script plays its part. Temporal, the tools and the hooks are real.');
  const { agents, address, advance, close } = await startHarness({
    agents: [assistant],
    anthropic,
    script: fakeScript,
  });
  const company = await startCompany(address);
  const app = { agents, print: console.log };

  await firstDay(app);
  const invoices = company.entries('invoice');
  for (const invoice of invoices) if (invoice.tenant === 'acme') await invoicePaid(app, invoice);
  await restOfMonth(app, invoices, advance);

  await close();
  const turns = company.entries('usage').map(({ tenant }) => tenant);
  console.log();
  for (const tenant of new Set(turns))
    console.log(`Metered for ${tenant}: ${turns.filter((each) => each === tenant).length} turns.`);
  await company.close();
}

main().catch((error: Error) => {
  console.error(`The invoicing example failed: ${error.message}`);
  process.exit(1);
});
