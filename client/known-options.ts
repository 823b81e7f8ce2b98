import { AgentError } from '../protocol/agent-error';
import { isRecord } from '../protocol/messages';

/** For a method that would seem to succeed if it ignored a misspelt option. */
export function checkOptions(of: string, options: unknown, names: string[]): void {
  const known = `The options of ${of} are { ${names.join(', ')} }.`;
  if (!isRecord(options)) throw new AgentError({ code: 'invalid_input', message: known });
  const unknown = Object.keys(options).find((name) => !names.includes(name) && options[name] !== undefined);
  if (unknown !== undefined)
    throw new AgentError({ code: 'invalid_input', message: `There is no option ${JSON.stringify(unknown)}. ${known}` });
}
