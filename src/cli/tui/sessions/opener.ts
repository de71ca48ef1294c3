import { realpathSync } from 'node:fs'
import { HutchError } from '../../../protocol/errors.js'
import { Session } from '../../../sdk/session.js'
import type { OpenOptions, ResumeOptions } from '../../../sdk/session-options.js'
import type { ApproveMode } from '../../approvers.js'
import { type GrantFlags, grantOf } from '../../grant.js'
import { openSession, resumeSession } from '../../open.js'

type Passed =
  'dir' | 'model' | 'harness' | 'backend' | 'include' | 'sudo' | 'template' | 'repositoryConfig' | 'personal'

export interface ChatFlags extends GrantFlags, Pick<OpenOptions, Passed> {
  resume?: string
  continue?: boolean
  consent?: boolean
  history?: number
  approve?: ApproveMode
  allowCommand?: string[]
  denyCommand?: string[]
  allowModel?: string[]
  maxTokens?: number
  maxCost?: number
  maxRequests?: number
}

/** Opens a session, given what the chat adds to every one: its approvers, its progress and a signal. */
export type Opening = (options: ResumeOptions) => Promise<Session>

function termsOf(flags: ChatFlags): ResumeOptions {
  const { allowModel: models, maxTokens: tokens, maxCost: costUsd, maxRequests: requests } = flags
  return { budget: { models, tokens, costUsd, requests }, ...grantOf(flags) }
}

export function newSession(flags: ChatFlags): Opening {
  const { dir, model, harness, backend, include, sudo, template, repositoryConfig, personal, consent } = flags
  return (options) =>
    openSession({
      ...{ dir, model, harness, backend, include, sudo, template, repositoryConfig, personal },
      history: flags.history === 0 ? false : flags.history,
      ...{ ...termsOf(flags), ...(consent && { consent: () => true }), ...options },
    })
}

/** The session that the command line asks for. */
export async function firstSession(flags: ChatFlags): Promise<{ open: Opening; isNew: boolean }> {
  const id = flags.continue ? await newest(flags) : flags.resume
  if (id === undefined) return { open: newSession(flags), isNew: true }
  const open: Opening = async (options) => {
    const session = await resumeSession(id, { ...termsOf(flags), ...options })
    if ((flags.harness ?? session.harness) === session.harness) return session
    await session.close()
    throw new HutchError('conflict', `The session's harness is ${session.harness}.`, 'Start a new session for another.')
  }
  return { open, isNew: false }
}

async function newest({ dir: folder = '.', harness }: ChatFlags): Promise<string> {
  const dir = realpathSync(folder)
  const found = (await Session.list()).find((one) => one.dir === dir && one.harness === (harness ?? one.harness))
  if (!found) throw new HutchError('not_found', `${dir} has no session to go on with.`, 'Leave --continue out.')
  return found.id
}
