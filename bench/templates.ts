// What a template that starts ready saves.
import { mkdirSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { type CreateOptions, Template } from 'hutch'
import { clientEnv, create, faster, printRow, printTimes, sample, scratch } from './measure.js'

const IMPORTS = 'import numpy, pandas, matplotlib.pyplot, PIL.Image'

async function untilFirstCell(options: CreateOptions): Promise<number> {
  const start = performance.now()
  await using sandbox = await create(options)
  const { error } = await sandbox.runCode(IMPORTS, { timeoutMs: 600_000 })
  if (error) throw new Error(`${error.name}: ${error.value}`)
  return performance.now() - start
}

export async function benchCodeInterpreter(): Promise<void> {
  // The same files with no warm kernel, at a size that has no snapshot.
  const folder = join(scratch, 'cold')
  mkdirSync(folder)
  writeFileSync(join(folder, 'Dockerfile'), 'FROM code-interpreter')
  writeFileSync(join(folder, 'template.yaml'), '{ warm: {}, resources: { memoryMiB: 1020 } }')
  const { name } = await Template.build(folder, { clientEnv, onProgress() {} })
  const boots = await sample(() => untilFirstCell({ template: name }), 3)
  const boot = [Math.min(...boots)]
  printTimes('code-interpreter: cold boot and imports', boots)
  printRow('code-interpreter: the fastest of those (baseline)', `${boot[0]?.toFixed(0)} ms`)

  const template = 'code-interpreter'
  await untilFirstCell({ template })
  const warm = await sample(() => untilFirstCell({ template }))
  printTimes('code-interpreter: create and imports, empty pool', warm, faster(warm, boot, 10))
}
