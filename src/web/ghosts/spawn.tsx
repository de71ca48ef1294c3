import { Plus } from 'lucide-react'
import type { ReactNode } from 'react'
import { useLocation } from 'wouter'
import type { OnProgress, Progress } from '../../protocol/events.js'
import type { GhostInfo } from '../../protocol/ghosts/ghost-api.js'
import { HARNESS_NAMES } from '../../protocol/sandbox-names.js'
import { path, stream } from '../api/client.js'
import { refresh } from '../api/queries.js'
import { ModelField, NoKeyYet } from '../settings/models.js'
import { Ask } from '../ui/dialog.js'
import { Area, Choice, Field, type Typed } from '../ui/form.js'
import { ReachFields, reachIn } from './reach-fields.js'

export function Spawn(): ReactNode {
  const [, navigate] = useLocation()
  async function spawn(typed: Typed, onData: OnProgress): Promise<void> {
    const chosen = { model: typed('model'), harness: typed('harness'), ...reachIn(typed, {}) }
    const settings = Object.fromEntries(Object.entries(chosen).filter(([, value]) => value))
    const json = { name: typed('name'), instructions: typed('instructions') || undefined, settings }
    const { name } = await stream<Progress, GhostInfo>('POST', '/ghosts', { json, onData })
    await refresh('/ghosts')
    navigate(path`/ghosts/${name}`)
  }
  return (
    <Ask button="Spawn a ghost" look={{ kind: 'primary', icon: Plus }} title="Spawn a ghost" submit="Spawn" run={spawn}>
      <NoKeyYet />
      <Field label="Name" name="name" required maxLength={40} placeholder="researcher" />
      <Area
        label="Who it is"
        name="instructions"
        rows={3}
        placeholder="You follow battery research, and keep notes with sources."
      />
      <div className="pair">
        <ModelField />
        <Choice label="Harness" name="harness" options={[['', 'The usual one'], ...HARNESS_NAMES]} />
      </div>
      <ReachFields settings={{}} />
    </Ask>
  )
}
