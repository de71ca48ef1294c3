import { Ghost, Undo2 } from 'lucide-react'
import type { ReactNode } from 'react'
import type { GhostInfo, RemovedGhost } from '../../protocol/ghosts/ghost-api.js'
import { visible } from '../../protocol/plain-text.js'
import { useCaller } from '../api/caller.js'
import { call, path } from '../api/client.js'
import { useGet } from '../api/queries.js'
import { unseen } from '../live/attention.js'
import { useStore } from '../live/store.js'
import { baseName, formatCost } from '../text/format.js'
import { Action } from '../ui/action.js'
import { Ask } from '../ui/dialog.js'
import { Body, Item, Page, Section } from '../ui/page.js'
import { Empty, Loaded } from '../ui/states.js'
import { State, Tag } from '../ui/tag.js'
import { When } from '../ui/time.js'
import { Avatar } from './avatar.js'
import { useGhosts } from './queries.js'
import { Spawn } from './spawn.js'

export function GhostsPage(): ReactNode {
  const { seesAll } = useCaller()
  return (
    <Page
      title="Ghosts"
      about="Named agents that remember, and work while you are away."
      actions={seesAll && <Spawn />}
    >
      <Body>
        <Loaded from={useGhosts()}>
          {(ghosts) =>
            ghosts.length === 0 ? (
              <Empty icon={Ghost} title="No ghosts yet">
                A ghost has a machine of its own and a vault of notes that you can read and edit. Spawn one, and tell it
                what it is for.
              </Empty>
            ) : (
              <ul className="list">
                {ghosts.map((ghost) => (
                  <GhostItem key={ghost.name} {...ghost} />
                ))}
              </ul>
            )
          }
        </Loaded>
        {seesAll && <Trash />}
      </Body>
    </Page>
  )
}

function GhostItem({ name, state, harness, model, problem, queued, nextRunAt, activeAt, today }: GhostInfo): ReactNode {
  const facts = [
    baseName(model ?? harness),
    today.requests > 0 && `${formatCost(today.costUsd)} today`,
    queued > 0 && `${queued} queued`,
  ]
  const about = problem ? (
    <span className="bad">{visible(problem.message)}</span>
  ) : (
    <>
      {facts.filter(Boolean).join(' · ')} · {nextRunAt ? 'next run' : 'active'} <When time={nextRunAt ?? activeAt} />
    </>
  )
  return (
    <Item href={path`/ghosts/${name}`} lead={<Avatar name={name} />} title={name} about={about}>
      {useStore(unseen).includes(name) && <Tag tone="warn">new reply</Tag>}
      <State of={state} />
    </Item>
  )
}

function Trash(): ReactNode {
  const { data: removed = [] } = useGet<RemovedGhost[]>('/trash')
  if (removed.length === 0) return null
  return (
    <Section title="Trash">
      <ul className="list">
        {removed.map(({ id, name, removedAt }) => (
          <Item
            key={id}
            title={name}
            about={
              <>
                Removed <When time={removedAt} />
              </>
            }
          >
            <Action icon={Undo2} run={() => call('POST', path`/trash/${id}/restore`)}>
              Restore
            </Action>
            <Ask
              button="Delete"
              title={`Delete ${name} for good?`}
              submit="Delete"
              isDangerous
              run={() => call('DELETE', path`/trash/${id}`)}
            >
              <p>Its vault and its conversations cannot be brought back.</p>
            </Ask>
          </Item>
        ))}
      </ul>
    </Section>
  )
}
