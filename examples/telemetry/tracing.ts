import { Resource } from '@opentelemetry/resources';
import {
  AlwaysOnSampler,
  NodeTracerProvider,
  ParentBasedSampler,
  SamplingDecision,
  type Sampler,
  type SpanProcessor,
} from '@opentelemetry/sdk-trace-node';
import { OpenTelemetryPlugin } from '@temporalio/interceptors-opentelemetry';

// #region tracing
/** Readers ask about once a second. The workflow's side of a query follows this decision too. */
const POLLS = new Set(['DescribeWorkflow', 'QueryWorkflow:read']);

function withoutPolls(sampler: Sampler): Sampler {
  return {
    shouldSample: (context, traceId, name, ...rest) =>
      POLLS.has(name)
        ? { decision: SamplingDecision.NOT_RECORD }
        : sampler.shouldSample(context, traceId, name, ...rest),
  };
}

/** Call once in each process, and give the plugin to its Temporal clients and workers. */
export function startTracing(spanProcessor: SpanProcessor): OpenTelemetryPlugin {
  const resource = new Resource({ 'service.name': 'agents' });
  const sampler = withoutPolls(new ParentBasedSampler({ root: new AlwaysOnSampler() }));
  // The Anthropic SDK starts making spans once a provider is registered.
  new NodeTracerProvider({ resource, sampler, spanProcessors: [spanProcessor] }).register();
  return new OpenTelemetryPlugin({ resource, spanProcessor });
}
// #endregion
