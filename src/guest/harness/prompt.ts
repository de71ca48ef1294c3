import type { GuestOperations } from '../../protocol/operations.js'
import type { Request } from '../../protocol/peer.js'
import { ARTIFACTS, WORKSPACE } from '../../protocol/workspace.js'
import { standingInstructions } from './instructions.js'
import { skillCatalog } from './skills/catalog.js'

type Terms = Omit<Request<GuestOperations['harness.turn']>, 'model'> & { withheld: string[] }

export function systemPrompt({ sudo, withheld, isBriefed, ...network }: Terms): string {
  const machine = `${describeNetwork(network)} Commands run as "user", ${sudo ? 'with' : 'without'} sudo.`
  if (isBriefed) {
    const place = `You work in a Linux sandbox, where relative paths start at ${WORKSPACE}. Ask for independent things in one reply.`
    return [place, machine, ...skillCatalog()].join('\n\n')
  }
  return [
    `You are a coding agent in a Linux sandbox. The owner's project is in ${WORKSPACE}, and relative paths start there.`,
    `It is a copy. The owner reviews your changes as a diff and then applies them, so change only what the task needs, and leave no scratch files in ${WORKSPACE}. Files that .gitignore covers were not copied in and do not go back.`,
    machine,
    'Look with list_files, read_file and search, and edit with apply_patch: these need no approval. The owner may be asked about each run_command and may deny it. Ask for independent things in one reply.',
    `Files that you put in ${ARTIFACTS} are handed to the owner at the end of the turn. Use it for results that are not changes to the project, such as a report or a screenshot. Make the folder and write there with run_command.`,
    "A folder of the project may have an AGENTS.md or CLAUDE.md of its own. Its text comes with the result when you first read or patch a file under that folder. Follow it for those files; where instructions disagree, the deeper folder's win.",
    'Check your work where you can. End with a short, truthful account of what you changed and what you could not verify.',
    ...withheldFiles(withheld.slice(0, 50)),
    ...skillCatalog(),
    ...standingInstructions(),
  ].join('\n\n')
}

function describeNetwork({ allow, secrets, asksOwner }: Omit<Terms, 'sudo' | 'withheld'>): string {
  if (allow.length === 0 && !asksOwner) return 'It has no network, so nothing can be downloaded or installed.'
  return [
    allow.length > 0 ? `Its network reaches only this: ${allow.slice(0, 50).join(', ')}.` : 'Its network is closed.',
    asksOwner
      ? 'The owner is asked when a command connects to any other host by HTTP or HTTPS. Any other port needs a rule from the owner.'
      : 'Every other host is blocked.',
    ...Object.entries(secrets).map(
      ([name, hosts]) =>
        `$${name} is a placeholder that becomes the real secret in HTTP headers, Basic logins included, to ${hosts.join(', ')}.`,
    ),
  ].join(' ')
}

function withheldFiles(paths: string[]): string[] {
  const preface =
    'The owner has these files, but they were not copied in, and any that you make in their place do not go back'
  return paths.length > 0 ? [`${preface}: ${JSON.stringify(paths)}`] : []
}
