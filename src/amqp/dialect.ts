/**
 * The product and version that the broker reports to clients and tools. Some, such as Celery, choose their behaviour by
 * these, so they name the broker that Weir behaves like, and not Weir itself.
 */
export const DIALECT = { product: "RabbitMQ", version: "4.2.5" } as const;

/** What the broker tells a client of itself, in either protocol. */
export function serverProperties(clusterName: string, weirVersion: string): Record<string, string> {
  const platform = `Weir on Node.js ${process.versions.node}`;
  return { cluster_name: clusterName, ...DIALECT, platform, weir_version: weirVersion };
}
