// The plain loop as a DBOS workflow. DBOS records what a step returns, and not what it is given.
import { DBOS } from '@dbos-inc/dbos-sdk';
import { Client } from 'pg';
import { plainEffects } from '../contenders/plain-effects';
import { plainLoop, type Effects } from '../contenders/plain-loop';
import type { DbosCalls } from '../contenders/settings';
import { answerCalls } from '../rig/answer-calls';

let effects: Effects;
let connectionString: string | undefined;

const agent = DBOS.registerWorkflow(
  (prompt: string) =>
    plainLoop(prompt, {
      ask: (messages) => DBOS.runStep(() => effects.ask(messages), { name: 'ask' }),
      lookUp: (input) => DBOS.runStep(() => effects.lookUp(input), { name: 'lookUp' }),
    }),
  { name: 'agent' },
);

/** The text of every row that belongs to the workflow: uncompressed, like Temporal's count. */
async function storedBytes(id: string): Promise<number> {
  const client = new Client({ connectionString });
  await client.connect();
  const { rows: tables } = await client.query(
    "SELECT table_name FROM information_schema.columns WHERE table_schema = 'dbos' AND column_name = 'workflow_uuid'",
  );
  let bytes = 0;
  for (const { table_name } of tables) {
    const sum = `SELECT sum(octet_length(t::text)) FROM dbos.${client.escapeIdentifier(table_name)} t`;
    bytes += Number((await client.query(`${sum} WHERE workflow_uuid = $1`, [id])).rows[0].sum);
  }
  await client.end();
  return bytes;
}

answerCalls<DbosCalls>({
  prepare() {},
  load(settings) {
    effects = plainEffects(settings);
    connectionString = settings.databaseUrl;
    DBOS.setConfig({ name: 'bench', systemDatabaseUrl: connectionString, runAdminServer: false, logLevel: 'error' });
  },
  serve: () => DBOS.launch(),
  run: async (workflowID, prompt) => (await DBOS.startWorkflow(agent, { workflowID })(prompt)).getResult(),
  result: (id) => DBOS.retrieveWorkflow<string>(id).getResult(),
  storedBytes,
});
