import { isDeepStrictEqual } from "node:util";
import { asText } from "../../src/amqp/field-table.ts";

/** Routing with lists, scans and recursion and no index. It is told only of commands that were not refused. */
export class NaiveBroker {
  exchanges = [];
  queues = [];
  bindings = [];
  #lastQueueId = 0;

  apply(command) {
    const isNew = (existing) => !existing.some(({ name }) => name === command.name);
    const isOther = (binding) => !isDeepStrictEqual(binding, { ...command, kind: "bind" });
    const boundBefore = new Set(this.bindings.map(({ source }) => source));
    switch (command.kind) {
      case "declare-exchange":
        if (isNew(this.exchanges)) this.exchanges.push(command);
        break;
      case "declare-queue":
        if (isNew(this.queues)) this.queues.push({ ...command, id: ++this.#lastQueueId });
        break;
      case "bind":
        this.bindings = [...this.bindings.filter(isOther), command];
        break;
      case "unbind":
        this.bindings = this.bindings.filter(isOther);
        break;
      case "delete-exchange":
        this.exchanges = this.exchanges.filter(({ name }) => name !== command.name);
        break;
      case "delete-queue":
        this.queues = this.queues.filter(({ id }) => id !== command.id);
        break;
      case "node-started":
        this.queues = this.queues.filter(({ durable, owner }) => durable && owner === undefined);
        this.exchanges = this.exchanges.filter(({ durable }) => durable || !command.alone);
        break;
    }
    this.#sweep(boundBefore);
  }

  reached(exchangeName, keys, headers) {
    const [visited, queues] = [new Set(), new Set()];
    const visit = (name) => {
      const exchange = this.exchanges.find((candidate) => candidate.name === name);
      if (exchange === undefined || visited.has(name)) return;
      visited.add(name);
      const hits = this.bindings.filter(
        (binding) => binding.source === name && matches(exchange.type, binding, keys, headers),
      );
      if (hits.length === 0) visit(asText(exchange.arguments.get("alternate-exchange")));
      for (const { destinationKind, destination } of hits) {
        if (destinationKind === "queue") queues.add(destination);
        else visit(destination);
      }
    };
    visit(exchangeName);
    return [...queues].sort();
  }

  #sweep(boundBefore) {
    const has = (list, wanted) => list.some(({ name }) => name === wanted);
    this.bindings = this.bindings.filter(
      ({ source, destinationKind, destination }) =>
        has(this.exchanges, source) && has(destinationKind === "queue" ? this.queues : this.exchanges, destination),
    );
    const spent = this.exchanges.find(
      ({ name, autoDelete }) =>
        autoDelete && boundBefore.has(name) && !this.bindings.some(({ source }) => source === name),
    );
    if (spent === undefined) return;
    this.exchanges = this.exchanges.filter((exchange) => exchange !== spent);
    this.#sweep(boundBefore);
  }
}

function matches(type, binding, keys, headers) {
  if (type === "fanout") return true;
  if (type === "direct") return keys.includes(binding.routingKey);
  if (type === "topic") return keys.some((key) => topicMatches(binding.routingKey, key));
  const mode = asText(binding.arguments.get("x-match")) ?? "all";
  const results = [...binding.arguments]
    .filter(([name]) => name !== "x-match" && (mode.includes("with-x") || !name.startsWith("x-")))
    .map(
      ([name, field]) => headers.has(name) && (field.type === "void" || isDeepStrictEqual(field, headers.get(name))),
    );
  return mode.startsWith("all") ? !results.includes(false) : results.includes(true);
}

export function topicMatches(pattern, key) {
  const split = (text) => (text === "" ? [] : text.split("."));
  const fits = ([head, ...tail], words) => {
    if (head === undefined) return words.length === 0;
    if (head === "#") return fits(tail, words) || (words.length > 0 && fits([head, ...tail], words.slice(1)));
    return words.length > 0 && (head === "*" || head === words[0]) && fits(tail, words.slice(1));
  };
  return fits(split(pattern), split(key));
}
