// The box in which a message is written, with its attachments.
import { useRef, useState, type KeyboardEvent, type ReactNode } from 'react';
import { formatBytes, MAX_MESSAGE_BYTES } from '../../../protocol/limits';
import { blocksOf, type Block, type Content } from '../../../protocol/messages';
import { useAction } from '../lib/hooks';
import { call } from '../lib/server';
import { Blocks } from '../ui/content';
import { Icon } from '../ui/icon';
import { ChangeNotice } from '../ui/parts';
import { useDraft } from './use-draft';

interface Props {
  placeholder: string;
  verb: string;
  initial?: Content;
  /** Unsent text is kept under this name, for as long as the tab lives. */
  keptAs?: string;
  autoFocus?: boolean;
  /** A second try at the same draft has the same `draftId`, so a message whose answer was lost is not sent twice. */
  onSend(this: void, message: Content, how: { draftId: string; steer: boolean }): Promise<unknown>;
  canSteer?: boolean;
  children?: ReactNode;
}

export function Composer(props: Props): ReactNode {
  const { placeholder, verb, initial = '', keptAs, autoFocus, onSend, canSteer, children } = props;
  const [text, changeText] = useDraft(keptAs, () =>
    blocksOf(initial)
      .flatMap((block) => (block.type === 'text' ? block.text : []))
      .join('\n\n'),
  );
  const [files, setFiles] = useState(() => blocksOf(initial).filter(({ type }) => type !== 'text'));
  const draft = useRef({ id: '', json: '' });
  const picker = useRef<HTMLInputElement>(null);
  const box = useRef<HTMLTextAreaElement>(null);
  const { isBusy, isSlow, failure, run } = useAction();
  const isEmpty = text.trim() === '' && files.length === 0;

  const send = (steer: boolean): void =>
    run(async () => {
      // The button is about to be disabled, and would drop the focus.
      box.current?.focus();
      const message: Content = files.length === 0 ? text : [...files, ...(text.trim() ? blocksOf(text) : [])];
      const json = JSON.stringify(message);
      if (json !== draft.current.json) draft.current = { id: crypto.randomUUID(), json };
      await onSend(message, { draftId: draft.current.id, steer });
      draft.current.json = '';
      // The user may have typed on meanwhile.
      changeText((now) => (now.startsWith(text) ? now.slice(text.length) : now));
      setFiles([]);
    });
  const attach = (chosen: FileList | null): void => {
    const list = [...(chosen ?? [])];
    if (list.length > 0) run(async () => setFiles([...files, ...(await Promise.all(list.map(toBlock)))]));
  };
  const sendOnEnter = (event: KeyboardEvent): void => {
    if (event.key !== 'Enter' || event.shiftKey || event.nativeEvent.isComposing) return;
    event.preventDefault();
    if (!isEmpty) send(false);
  };
  return (
    <div className="composer">
      <ChangeNotice isSlow={isSlow} failure={failure} />
      {files.length > 0 && (
        <ul className="attachments">
          {files.map((file, index) => (
            <li key={index}>
              <Blocks content={[file]} />
              <button
                className="quiet square"
                aria-label="Remove attachment"
                onClick={() => setFiles(files.toSpliced(index, 1))}
              >
                <Icon name="close" />
              </button>
            </li>
          ))}
        </ul>
      )}
      <textarea
        ref={box}
        autoFocus={autoFocus}
        aria-label="Message"
        placeholder={placeholder}
        rows={1}
        value={text}
        data-main-field
        onChange={(event) => changeText(() => event.target.value)}
        onKeyDown={sendOnEnter}
        onPaste={(event) => attach(event.clipboardData.files)}
      />
      <div className="buttons">
        <input
          ref={picker}
          type="file"
          multiple
          hidden
          onChange={({ target }) => {
            attach(target.files);
            target.value = '';
          }}
        />
        <button className="quiet first" onClick={() => picker.current?.click()}>
          <Icon name="plus" /> Attach
        </button>
        {children}
        {canSteer && (
          <button
            disabled={isEmpty || isBusy}
            title="Joins the running turn at its next step"
            onClick={() => send(true)}
          >
            Steer
          </button>
        )}
        <button className="primary" disabled={isEmpty || isBusy} onClick={() => send(false)}>
          <Icon name="send" /> {verb}
        </button>
      </div>
    </div>
  );
}

async function toBlock(file: File): Promise<Block> {
  const { name, size } = file;
  // Base64 makes a file a third larger.
  const most = MAX_MESSAGE_BYTES * 0.75;
  if (size > most) throw new Error(`${name} is larger than ${formatBytes(most)}.`);
  const bytes = new Uint8Array(await file.arrayBuffer());
  return call('attachment', { name, base64: btoa(Array.from(bytes, (byte) => String.fromCharCode(byte)).join('')) });
}
