import type { VNode } from "preact";
import { useEffect, useState } from "preact/hooks";
import { counted, size } from "../../../diagnosis/figures.ts";
import { getJson, route } from "../api/requests.ts";
import { closeDialog } from "../forms/dialog.tsx";
import { saveFile } from "../forms/save-file.ts";
import { Facts, Notice } from "../parts/layout.tsx";
import { ExchangeLink, QueueLink } from "../parts/links.tsx";
import { localTime, Name, Pairs, spaced, visible } from "../parts/text.tsx";
import type { ApiMessage } from "./shapes.ts";

/** More would stall the browser. The rest is in the download. */
const MAX_SHOWN_BYTES = 100_000;

/** `listed` is the message as the list has it, with only the start of its body. */
export function MessageView({ vhost, path, listed }: { vhost: string; path: string; listed: ApiMessage }): VNode {
  const ownPath = path + route`/${listed.id}`;
  const [message, setMessage] = useState(listed);
  const [failure, setFailure] = useState("");
  const fail = (error: Error): void => setFailure(error.message);
  useEffect(() => void getJson<ApiMessage>(`${ownPath}?truncate=${MAX_SHOWN_BYTES}`).then(setMessage, fail), [ownPath]);

  const download = async (): Promise<void> => {
    const { payload } = await getJson<ApiMessage>(`${ownPath}?encoding=base64`);
    saveFile(
      `message-${listed.id}`,
      Uint8Array.from(atob(payload), (byte) => byte.charCodeAt(0)),
    );
  };
  const { headers = {}, ...properties } = message.properties;
  // The deaths are listed by themselves.
  const { "x-death": _, ...otherHeaders } = headers;
  const deaths = message.deaths.map(({ queue, reason, count, time }) => (
    <li key={`${reason} ${queue}`}>
      {spaced(reason)} in <QueueLink vhost={vhost} name={queue} />, {counted(count, "time")}, at {localTime(time)}
    </li>
  ));
  const notes = [
    message.payload_encoding === "base64" && "shown in base64",
    message.payload_bytes > MAX_SHOWN_BYTES && `only the first ${size(MAX_SHOWN_BYTES)} shown`,
  ];
  return (
    <div class="stack wide">
      <h2 id="dialog-title">Message {message.id}</h2>
      {failure && <Notice tone="warn">{visible(failure)}</Notice>}
      <pre>{visible(message.payload, "\r\n\t")}</pre>
      <Facts
        of={{
          Body: [size(message.payload_bytes), ...notes].filter(Boolean).join(", "),
          State: spaced(message.state),
          Entered: localTime(message.enqueued_at),
          Due: message.due_at && localTime(message.due_at),
          Exchange: <ExchangeLink vhost={vhost} name={message.exchange} />,
          "Routing key": <Name of={message.routing_key} />,
          "Failed deliveries": message.delivery_count,
          Deaths: deaths.length > 0 && <ul class="pairs">{deaths}</ul>,
          Properties: <Pairs of={properties} />,
          "AMQP 1.0": message.amqp10 && <Pairs of={message.amqp10} />,
          Headers: <Pairs of={otherHeaders} />,
        }}
      />
      <footer class="actions">
        <button type="button" onClick={() => download().catch(fail)}>
          Download the body
        </button>
        <button type="button" onClick={closeDialog}>
          Close
        </button>
      </footer>
    </div>
  );
}
