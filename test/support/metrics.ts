const SAMPLE = /^(\w+)(?:\{((?:\w+="(?:[^"\\\n]|\\[\\"n])*",?)*)\})? (\S+)$/;
const LABEL = /(\w+)="((?:[^"\\]|\\.)*)"/g;

/** One scrape. A line that is not in Prometheus's text format throws. */
export class Metrics {
  #samples;

  constructor(text) {
    this.#samples = text
      .split("\n")
      .filter((line) => line !== "" && !line.startsWith("# "))
      .map(parseSample);
  }

  all(name, labels = {}) {
    const wanted = Object.entries(labels);
    return this.#samples.filter((of) => of.name === name && wanted.every(([key, value]) => of.labels[key] === value));
  }

  /** The sum of the matching samples. It throws without any, so that a misspelt name cannot pass for a zero. */
  value(name, labels = {}) {
    const samples = this.all(name, labels);
    if (samples.length === 0) throw new Error(`no metric ${name} ${JSON.stringify(labels)}`);
    return samples.reduce((total, { value }) => total + value, 0);
  }

  /** Every gate that has held anyone since the start. */
  get gatesThatHeld() {
    const held = this.all("weir_gate_held_seconds_total").filter(({ value }) => value > 0);
    return [...new Set(held.map(({ labels }) => labels.gate))];
  }

  /** The name, gate and account of every recent hold. */
  holds(party) {
    return this.all("weir_held_seconds", { party }).map(({ labels: { name, gate, account } }) => ({
      name,
      gate,
      account,
    }));
  }
}

function parseSample(line) {
  const [, name, labelText = "", value] = SAMPLE.exec(line) ?? [];
  if (name === undefined) throw new Error(`not a sample: ${line}`);
  const labels = [...labelText.matchAll(LABEL)].map(([, key, escaped]) => [
    key,
    escaped.replace(/\\(.)/g, (_, character) => (character === "n" ? "\n" : character)),
  ]);
  return { name, labels: Object.fromEntries(labels), value: Number(value) };
}
