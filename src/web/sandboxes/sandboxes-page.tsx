import { Box, Plus } from 'lucide-react'
import type { ReactNode } from 'react'
import { useLocation } from 'wouter'
import type { OnProgress, Progress } from '../../protocol/events.js'
import { inline } from '../../protocol/plain-text.js'
import type { SandboxInfo } from '../../protocol/sandbox-api.js'
import type { TemplateInfo } from '../../protocol/template-api.js'
import { path, stream } from '../api/client.js'
import { useGet } from '../api/queries.js'
import { listIn } from '../text/format.js'
import type { Look } from '../ui/button.js'
import { Ask } from '../ui/dialog.js'
import { Choice, Field, type Typed } from '../ui/form.js'
import { Body, Item, Page } from '../ui/page.js'
import { Empty, Loaded } from '../ui/states.js'
import { State } from '../ui/tag.js'
import { When } from '../ui/time.js'
import { Plots } from './metrics.js'
import { type OfSandbox, useSandboxes } from './queries.js'

export const LIFETIMES = [
  ['3600000', '1 hour'],
  ['28800000', '8 hours'],
  ['86400000', '1 day'],
  ['604800000', '7 days'],
] as const

export const SandboxesPage = (): ReactNode => (
  <Page
    title="Sandboxes"
    about="Isolated machines, other than those of ghosts and sessions."
    actions={<NewSandbox button="New sandbox" look={{ kind: 'primary', icon: Plus }} />}
  >
    <Body>
      <Loaded from={useSandboxes()}>
        {({ items, nextCursor }) =>
          items.length === 0 ? (
            <Empty icon={Box} title="No sandboxes">
              Make one to look around in. Those that your programs make appear here too.
            </Empty>
          ) : (
            <>
              <ul className="list">
                {items.map((sandbox) => (
                  <SandboxItem key={sandbox.id} sandbox={sandbox} />
                ))}
              </ul>
              {nextCursor && (
                <p className="note">
                  These are the newest 1,000. <code>hutch sandbox list</code> has all.
                </p>
              )}
            </>
          )
        }
      </Loaded>
    </Body>
  </Page>
)

function SandboxItem({ sandbox }: OfSandbox): ReactNode {
  const { id, state, template, backend, expiresAt, onTimeout, metadata } = sandbox
  const facts = [
    template,
    backend,
    ...Object.entries(metadata)
      .slice(0, 2)
      .map((pair) => inline(pair.join('=').slice(0, 40))),
  ]
  return (
    <Item
      href={path`/sandboxes/${id}`}
      title={
        <>
          <span className="mono">{id}</span> <State of={state} />
        </>
      }
      about={
        <>
          {facts.join(' · ')}
          {expiresAt && (
            <>
              {' '}
              · {onTimeout === 'kill' ? 'ends' : 'pauses'} <When time={expiresAt} />
            </>
          )}
        </>
      }
    >
      <Plots sandbox={sandbox} />
    </Item>
  )
}

export function NewSandbox({
  template = 'base',
  ...opener
}: {
  template?: string
  button: string
  look: Look
}): ReactNode {
  const [, navigate] = useLocation()
  const names = useGet<TemplateInfo[]>('/templates').data?.map(({ name }) => name) ?? [template]
  async function create(typed: Typed, onData: OnProgress): Promise<void> {
    const allow = listIn(typed('allow'))
    const json = {
      template: typed('template'),
      timeoutMs: Number(typed('lifetime')),
      ...(allow.length > 0 && { network: { allow } }),
    }
    const { id } = await stream<Progress, SandboxInfo>('POST', '/sandboxes', { json, onData })
    navigate(path`/sandboxes/${id}`)
  }
  return (
    <Ask {...opener} title="New sandbox" submit="Create" run={create}>
      <div className="pair">
        <Choice label="Template" name="template" options={names} defaultValue={template} />
        <Choice label="It lives for" name="lifetime" options={LIFETIMES} />
      </div>
      <Field label="Hosts that it may reach" name="allow" placeholder="npm, pypi, github.com" />
    </Ask>
  )
}
