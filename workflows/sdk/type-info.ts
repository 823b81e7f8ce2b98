// An error in a query's handler fails only that query. An error while the SDK decodes the query's arguments fails
// the whole activation, and the worker then drops its cached workflow. The experimental `typeInfo` lets us run there.
import { defineQuery, setHandler } from '@temporalio/workflow';

/** Like `setHandler`, but an error that `check` throws for the second argument makes the worker reload the workflow. */
export function setCheckedQueryHandler<First, Second>(
  name: string,
  handler: (first: First, second?: Second) => unknown,
  check: (second: Second) => void,
  description?: string,
): void {
  const convert = (second: Second): Second => {
    check(second);
    return second;
  };
  const checked = { transferTypeConverter: { fromTransferType: convert, toTransferType: convert } };
  setHandler(defineQuery<unknown, [First, Second?]>(name, { typeInfo: { inputTypes: [{}, checked] } }), handler, {
    description,
  });
}
