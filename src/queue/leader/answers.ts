// How a leader answers the questions of `../questions.ts`.

import type { AnswerTo, Counts, DeleteConditions, Question, SealAnswer } from "../questions.ts";
import type { LeaderParts } from "./parts.ts";

export function countsOf({ backlog, owners, deadLetters, consumers }: LeaderParts): Counts {
  return {
    ready: backlog.count,
    readyBytes: backlog.bodyBytes,
    unacknowledged: owners.heldCount + (owners.reserved?.size ?? 0),
    deadLetters: deadLetters.count,
    consumers: consumers.count,
  };
}

export function answerQuestion(
  parts: LeaderParts,
  question: Question,
  answer: (value: AnswerTo<Question>) => void,
): void {
  const { lifetime, dispatcher, backlog, consumers, settlements } = parts;
  if (!lifetime.isServing) return;
  // First, so that the answer does not count as ready what a consumer is about to get.
  dispatcher.dispatch();
  if (question.kind === "declare") lifetime.used();
  if (question.kind === "seal") sealIf(parts, question, answer);
  else if (question.kind === "purge") purge(parts, answer);
  else answer({ ...countsOf(parts), hasIdleConsumer: backlog.count === 0 && consumers.next() !== undefined });
  settlements.flush();
}

function purge({ backlog, deadLetters, settlements, dispatcher }: LeaderParts, answer: (count: number) => void): void {
  const ready = backlog.takeAll();
  const count = ready.count + deadLetters.purge();
  settlements.add("remove", ready);
  settlements.afterAll(() => answer(count));
  dispatcher.request();
}

function sealIf(
  { intake, deadLetters, consumers, lifetime }: LeaderParts,
  { ifUnused, ifEmpty }: DeleteConditions,
  answer: (result: SealAnswer) => void,
): void {
  const { count } = intake.length;
  if (ifEmpty && count + deadLetters.count > 0) answer("not-empty");
  else if (ifUnused && consumers.count > 0) answer("in-use");
  else lifetime.seal(() => answer(count));
}
