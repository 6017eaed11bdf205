// How a leader answers the questions of `../questions.ts`.

import type { AnswerTo, Counts, DeleteConditions, Question, SealAnswer } from "../questions.ts";
import type { LeaderParts } from "./parts.ts";

export function countsOf({ backlog, owners, deadLetters, consumers }: LeaderParts): Counts {
  return {
    ready: backlog.count,
    readyBytes: backlog.bodyBytes,
    unacknowledged: owners.heldCount + (owners.reserved?.size ?? 0),
    deadLetters: deadLetters.count,
    delayed: backlog.delayed.count,
    delayedBytes: backlog.delayed.bodyBytes,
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
  else {
    const hasIdleConsumer = backlog.count === 0 && consumers.next() !== undefined;
    answer({ ...countsOf(parts), hasIdleConsumer, isAboutToDeliver: dispatcher.isStalled });
  }
  settlements.flush();
}

function purge(parts: LeaderParts, answer: (count: number) => void): void {
  const { backlog, delays, deadLetters, settlements, dispatcher } = parts;
  const ids = backlog.takeAll();
  if (delays.made) ids.addAll(delays.made.takeAll());
  const count = ids.count + deadLetters.purge();
  settlements.add("remove", ids);
  settlements.afterAll(() => answer(count));
  dispatcher.request();
}

function sealIf(
  { intake, backlog, deadLetters, consumers, lifetime }: LeaderParts,
  { ifUnused, ifEmpty }: DeleteConditions,
  answer: (result: SealAnswer) => void,
): void {
  const count = intake.length.count + backlog.delayed.count;
  if (ifEmpty && count + deadLetters.count > 0) answer("not-empty");
  else if (ifUnused && consumers.count > 0) answer("in-use");
  else lifetime.seal(() => answer(count));
}
