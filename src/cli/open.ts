import { Host } from '../sdk/host.js'
import { type OpenOptions, type ResumeOptions, Session } from '../sdk/session.js'
import { installPackages } from './packages.js'
import { showProgress } from './terminal.js'

/** `Session.open`, on a host that may still lack QEMU. */
export async function openSession(options: OpenOptions): Promise<Session> {
  await installPackages(await new Host().missingPackages())
  return Session.open({ onProgress: showProgress, ...options })
}

export async function resumeSession(id: string, options: ResumeOptions = {}): Promise<Session> {
  // The session is looked up first, so that a mistyped id installs nothing.
  const session = await Session.resume(id, { onProgress: showProgress, ...options })
  await installPackages(await new Host().missingPackages())
  return session
}
