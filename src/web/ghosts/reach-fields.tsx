// What a ghost may do unasked, in the form that spawns it and in the one that changes it.
import type { ReactNode } from 'react'
import type { GhostSettings, SettingsChange } from '../../protocol/ghosts/settings.js'
import { listIn } from '../text/format.js'
import { Check, Field, type Typed } from '../ui/form.js'

const asks = ({ commands }: GhostSettings): boolean => commands?.allow !== undefined

export const ReachFields = ({ settings }: { settings: GhostSettings }): ReactNode => (
  <>
    <div className="pair">
      <Field
        label="Hosts that it reaches unasked"
        name="allow"
        defaultValue={settings.network?.allow.join(', ')}
        placeholder="npm, github.com"
      />
      <Field
        label="Dollars a day, at most"
        name="cost"
        type="number"
        min={0}
        step="any"
        defaultValue={settings.budget?.costUsd}
        placeholder="No limit"
      />
    </div>
    <Check label="Ask me before it runs a command" name="asks" defaultChecked={asks(settings)} />
    <Check label="Let it search and read the web" name="web" defaultChecked={settings.packs?.includes('web')} />
  </>
)

/** Only what differs from `before`, whose other parts are kept. */
export function reachIn(typed: Typed, before: GhostSettings): SettingsChange {
  const [allow, costUsd] = [listIn(typed('allow')), typed('cost') ? Number(typed('cost')) : undefined]
  const [willAsk, hasWeb] = [typed('asks') !== '', typed('web') !== '']
  return {
    ...(`${allow}` !== `${before.network?.allow ?? []}` && { network: { allow } }),
    ...(costUsd !== before.budget?.costUsd && { budget: { ...before.budget, costUsd } }),
    ...(willAsk !== asks(before) && { commands: { ...before.commands, allow: willAsk ? [] : undefined } }),
    ...(hasWeb !== Boolean(before.packs?.includes('web')) && { packs: hasWeb ? ['web' as const] : [] }),
  }
}
