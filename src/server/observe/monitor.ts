// The port for Prometheus and for probes. It needs no key, and names no project and no sandbox.
import { createServer } from 'node:http'
import type { Registry } from 'prom-client'
import { openPort } from '../../protocol/listening.js'
import { onSignal } from '../../store/signals.js'

export type Prometheus = typeof import('prom-client')

export interface Monitored {
  /** Adds metrics of its own to the default registry. */
  measure(prometheus: Prometheus): void
  isReady(): boolean
}

/** Returns the port. It is open for as long as the process lives. */
export async function openMonitor(host: string, port: number, { measure, isReady }: Monitored): Promise<number> {
  const { default: prometheus } = await import('prom-client')
  prometheus.collectDefaultMetrics()
  const requests = new prometheus.Counter({
    name: 'hutch_requests_total',
    help: 'Requests that have ended.',
    labelNames: ['status'],
  })
  onSignal('request', ({ status }) => requests.inc({ status }))
  measure(prometheus)

  const server = createServer(async ({ url = '' }, response) => {
    const [status, text] = await answer(url.replace(/\?.*/, ''), prometheus.register, isReady).catch(
      (error) => [500, `${error}\n`] as const,
    )
    response.writeHead(status, { 'content-type': prometheus.register.contentType }).end(text)
  })
  return openPort(server, host, port)
}

async function answer(
  path: string,
  registry: Registry,
  isReady: () => boolean,
): Promise<[status: number, text: string]> {
  if (path === '/metrics') return [200, await registry.metrics()]
  if (path === '/readyz' && !isReady()) return [503, 'Not ready\n']
  return path === '/readyz' || path === '/healthz'
    ? [200, 'OK\n']
    : [404, 'There are /metrics, /healthz and /readyz.\n']
}

/** One that is read at each scrape. With a `label`, `read` gives a value for each of its values. */
export function gauge(
  { Gauge }: Prometheus,
  name: string,
  help: string,
  read: () => number | Record<string, number>,
  label?: string,
): void {
  new Gauge({
    ...{ name, help, labelNames: label ? [label] : [] },
    collect() {
      const values = read()
      if (typeof values === 'number') this.set(values)
      else for (const [key, value] of Object.entries(values)) this.labels(key).set(value)
    },
  })
}
