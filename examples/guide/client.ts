import { Client, Connection } from '@temporalio/client';
import { loadClientConnectConfig } from '@temporalio/envconfig';
import { AgentClient } from 'durable-claude/client';

async function main(): Promise<void> {
  const { connectionOptions, namespace } = loadClientConnectConfig();
  const client = new Client({ connection: await Connection.connect(connectionOptions), namespace });
  // #region run
  const agents = new AgentClient({ client }); // a Temporal client
  const { text } = await agents.run('support', { id: 'ticket-1', message: 'Can I return a mug?' });
  // #endregion
  console.log(text);
  await client.connection.close();
}

void main();
