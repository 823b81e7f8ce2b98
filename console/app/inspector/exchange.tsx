// The request that a step sent, field by field, and the reply as it is stored.
import { useState, type ReactNode } from 'react';
import { blocksOf, type Content } from '../../../protocol/messages';
import type { StepRecord } from '../../../protocol/turns';
import { download, plural } from '../lib/format';
import { useCall } from '../lib/hooks';
import { Fold, Json, Loading, Notice } from '../ui/parts';

const SHOWN_MESSAGES = 6;
const PREVIEW_CHARS = 120;

export function Exchange({ id, turnId, step }: { id: string; turnId: string; step: StepRecord }): ReactNode {
  const { data, failure } = useCall('step', { id, turnId, step: step.number }, { version: step.repliedAt });
  const [shown, setShown] = useState(SHOWN_MESSAGES);
  if (failure) return <Notice tone={failure.code === 'forgotten' ? 'warn' : 'bad'}>{failure.message}</Notice>;
  if (!data) return <Loading />;
  const { messages, system, tools, ...settings } = data.request;
  const hidden = Math.max(messages.length - shown, 0);
  return (
    <>
      <h4>
        Request
        <button
          className="link"
          onClick={() => download(`request-${step.number}.json`, JSON.stringify(data.request, null, 2))}
        >
          Download
        </button>
      </h4>
      <div className="parts" role="group" aria-label="Request">
        <Part name="settings" value={settings} preview={Object.keys(settings).join(', ')} />
        {system && <Part name="system" value={system} preview={previewOf(system)} />}
        {tools && (
          <Part
            name="tools"
            value={tools}
            preview={tools.map((tool) => ('name' in tool ? tool.name : tool.type)).join(', ')}
          />
        )}
        {hidden > 0 && (
          <button className="link" onClick={() => setShown(shown * 8)}>
            {plural(hidden, 'earlier message')}
          </button>
        )}
        {messages.slice(hidden).map((message, index) => (
          <Part
            key={hidden + index}
            name={message.role}
            value={message}
            preview={previewOf(message.content as Content)}
          />
        ))}
      </div>
      <h4>Reply</h4>
      <div role="group" aria-label="Reply">
        {data.reply && !step.unfinished ? (
          <Json value={data.reply.content} />
        ) : (
          <p className="aside">No whole reply is stored.</p>
        )}
      </div>
    </>
  );
}

function Part({ name, value, preview }: { name: string; value: unknown; preview: string }): ReactNode {
  const summary = (
    <>
      <b>{name}</b>
      <span className="preview plain">{preview.slice(0, PREVIEW_CHARS)}</span>
    </>
  );
  return (
    <Fold summary={summary}>
      <Json value={value} />
    </Fold>
  );
}

function previewOf(content: Content): string {
  return blocksOf(content)
    .map((block) =>
      block.type === 'text' ? block.text.slice(0, PREVIEW_CHARS) : `[${'name' in block ? block.name : block.type}]`,
    )
    .join(' ');
}
