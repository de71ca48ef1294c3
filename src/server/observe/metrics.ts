import { onSignal } from '../../store/signals.js'
import type { Core } from '../core.js'
import { gauge, type Prometheus } from './monitor.js'

export function measureDaemon({ sandboxes, capacity }: Core, prometheus: Prometheus): void {
  const { Counter, Histogram } = prometheus
  const byState = (): Record<string, number> => {
    const counts = { running: 0, paused: 0, stopped: 0 }
    for (const { state } of sandboxes.registry.withRole('sandbox', 'session')) counts[state] += 1
    return counts
  }
  gauge(prometheus, 'hutch_sandboxes', 'Sandboxes, with those of sessions and ghosts.', byState, 'state')
  gauge(prometheus, 'hutch_pool_spares', 'Sandboxes that wait in the warm pool.', () => sandboxes.pool.size)
  gauge(
    prometheus,
    'hutch_load_ratio',
    'The larger of the shares of capacity.sandboxes and capacity.memoryMiB in use.',
    () => capacity.load,
  )

  const creations = new Histogram({
    ...{ name: 'hutch_sandbox_create_seconds', help: 'From the request for a sandbox until it runs.' },
    ...{ labelNames: ['backend', 'pool'], buckets: [0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 15, 60, 300] },
  })
  onSignal('sandbox.created', ({ backend, fromPool, ms }) =>
    creations.observe({ backend, pool: fromPool ? 'hit' : 'miss' }, ms / 1000),
  )

  const verdicts = new Counter({
    name: 'hutch_broker_verdicts_total',
    help: 'Entries of the audit log.',
    labelNames: ['kind', 'verdict'],
  })
  onSignal('verdict', ({ kind, verdict }) => verdicts.inc({ kind, verdict }))

  const tokens = new Counter({
    name: 'hutch_model_tokens_total',
    help: 'Those from and to a cache are a part of input.',
    labelNames: ['type'],
  })
  onSignal(
    'tokens',
    ({ inputTokens: input, outputTokens: output, cacheReadTokens: cache_read, cacheWriteTokens: cache_write }) => {
      for (const [type, count] of Object.entries({ input, output, cache_read, cache_write }))
        tokens.inc({ type }, count)
    },
  )
}
