import { OperatorError } from "../platform/operator-error.ts";
import type { SettingAssignment } from "./assignment.ts";
import type { Environment } from "./environment.ts";

const REFERENCE = /\$\(([^)]*)\)/g;
const NAME = /^[\w.-]{1,255}$/;
const FILLED_MAX_LENGTH = 65_536;
const MAX_DEPTH = 16;

/** Fills in `$(NAME)` as RabbitMQ does: with the setting of that key if one was given, or else with the variable. */
export class References {
  readonly #settings: ReadonlyMap<string, SettingAssignment>;
  readonly #environment: Environment;
  readonly #filled = new Map<SettingAssignment, string>();

  constructor(weakestFirst: readonly SettingAssignment[], environment: Environment) {
    this.#settings = new Map(weakestFirst.map((assignment) => [assignment.key, assignment]));
    this.#environment = environment;
  }

  fill(assignment: SettingAssignment): SettingAssignment {
    return { ...assignment, value: this.#filledValue(assignment, 0) };
  }

  #filledValue(assignment: SettingAssignment, depth: number): string {
    const { key, value, origin, isLiteral } = assignment;
    const known = isLiteral ? value : this.#filled.get(assignment);
    if (known !== undefined) return known;
    const fault = (what: string): OperatorError => new OperatorError(`${origin}: the value of ${key} ${what}`);
    if (depth > MAX_DEPTH) throw fault(`refers to itself, or through more than ${MAX_DEPTH} other settings`);
    let filledLength = 0;
    const filled = value.replace(REFERENCE, (_, written: string) => {
      const name = written.trim();
      // Anything else is not repeated, since it may be part of a password.
      if (!NAME.test(name)) throw fault("has a $(...) that names no variable");
      const setting = this.#settings.get(name);
      const text = setting ? this.#filledValue(setting, depth + 1) : this.#environment[name];
      if (typeof text !== "string") throw fault(`needs the variable ${name}, which is not set`);
      filledLength += text.length;
      if (filledLength > FILLED_MAX_LENGTH) throw fault(`grows by more than ${FILLED_MAX_LENGTH} characters`);
      return text;
    });
    this.#filled.set(assignment, filled);
    return filled;
  }
}
