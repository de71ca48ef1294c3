import { visible } from '../../protocol/plain-text.js'
import type { BackendName } from '../../protocol/sandbox-api.js'
import { Host } from '../../sdk/host.js'
import { installPackages } from '../packages.js'
import { asTyped, paint, print, printJson, showProgress } from '../terminal.js'

const MARKS = { ok: ['green', '✓'], pending: ['yellow', '·'], failed: ['red', '✗'] } as const

interface DoctorFlags {
  backend?: BackendName
  fix?: boolean
  probe?: boolean
  json?: boolean
}

export async function doctor({ backend, fix, probe, json }: DoctorFlags): Promise<void> {
  const host = new Host()
  if (fix || probe) {
    await installPackages(await host.missingPackages(backend))
    await host.prepare({ backend, probeAgain: Boolean(probe), onProgress: showProgress })
  }
  const report = await host.report(backend)
  if (report.checks.some(({ state }) => state === 'failed')) process.exitCode = 1
  if (json) return printJson(report)
  for (const { name, state, detail, hint } of report.checks) {
    const [style, mark] = MARKS[state]
    const text = visible(hint ? `${detail}\n${asTyped(hint)}` : detail)
    print(`${paint(style, mark, process.stdout)} ${name.padEnd(12)} ${text.replaceAll('\n', `\n${' '.repeat(15)}`)}`)
  }
}
