import { Hono } from 'hono'
import * as z from 'zod'
import type { Sandbox } from '../../../sandboxes/sandbox.js'
import { clientSignal, type Env, validated } from '../../http.js'
import type { Adapter } from '../adapter.js'
import { namedSandbox, sizeOf } from './sandboxes.js'

const MAX_SAMPLES = 720
const MIB = 2 ** 20

/** In seconds since 1970. */
const rangeSchema = z.object({ start: z.coerce.number().default(0), end: z.coerce.number().default(Infinity) })

interface Sample {
  timestampUnix: number
}

/** A sandbox is measured when it is asked about, so its series has a sample for each such second. */
export function metricRoutes(adapter: Adapter): Hono<Env> {
  const series = new WeakMap<Sandbox, Sample[]>()

  return new Hono<Env>().get('/sandboxes/:id/metrics', async (c) => {
    const { start, end } = validated(rangeSchema, c.req.query())
    const sandbox = namedSandbox(adapter, c)
    if (sandbox.state === 'running') {
      const sample = await measure(sandbox, clientSignal(c))
      const others = (series.get(sandbox) ?? []).filter(({ timestampUnix }) => timestampUnix < sample.timestampUnix)
      series.set(sandbox, [...others, sample].slice(-MAX_SAMPLES))
    }
    // A client rounds its times, and a sample's is cut.
    return c.json((series.get(sandbox) ?? []).filter(({ timestampUnix: time }) => time + 1 >= start && time <= end))
  })
}

async function measure(sandbox: Sandbox, signal: AbortSignal): Promise<Sample> {
  const timestampUnix = Math.floor(Date.now() / 1000)
  const { cpuCount, memoryMB, diskSizeMB } = sizeOf(sandbox)
  const { cpuPercent, memoryUsedMiB, diskUsedMiB } = await sandbox.metrics(signal)
  return {
    ...{ timestamp: new Date(timestampUnix * 1000), cpuCount, cpuUsedPct: Math.min(100, cpuPercent / cpuCount) },
    ...{ memUsed: memoryUsedMiB * MIB, memTotal: memoryMB * MIB, memCache: 0 },
    ...{ diskUsed: diskUsedMiB * MIB, diskTotal: diskSizeMB * MIB },
    timestampUnix,
  }
}
