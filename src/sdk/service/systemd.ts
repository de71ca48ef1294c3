import { rmSync } from 'node:fs'
import { homedir } from 'node:os'
import { join } from 'node:path'
import { HutchError } from '../../protocol/errors.js'
import type { Environment } from '../../protocol/home.js'
import { type Init, nameOf, type Program, type Role, run, STOP_SECONDS } from './init.js'

/** Inside double quotes a unit has C's escapes, and `%` begins a specifier. */
function quoted(text: string): string {
  const escaped = text.replace(/["\\]/g, '\\$&').replaceAll('%', '%%')
  return `"${escaped.replace(/\p{Cc}/gu, (control) => `\\u${control.charCodeAt(0).toString(16).padStart(4, '0')}`)}"`
}

/** In a command line `$` begins a variable too. No escape lets the program's own path hold that, or a quote. */
function commandLine(argv: string[]): string {
  const words = /["'\\$\p{Cc}]/u.test(argv[0] ?? '') ? ['/bin/sh', '-c', 'exec "$0" "$@"', ...argv] : argv
  return words.map((word) => (/^[\w/.-]+$/.test(word) ? word : quoted(word).replaceAll('$', () => '$$'))).join(' ')
}

export function systemd(env: Environment): Init {
  const user = `${process.getuid?.()}`
  const unitOf = (role: Role): string => `${nameOf(role, env)}.service`
  // Not by XDG_CONFIG_HOME, which a shell may have and systemd not. Enabling by path links it in where they differ.
  const pathOf = (role: Role): string => join(env.HOME || homedir(), '.config/systemd/user', unitOf(role))
  const systemctl = (...args: string[]): Promise<string> => run(env, 'systemctl', '--user', ...args)
  const linger = `sudo loginctl enable-linger ${env.USER || user}`

  const render = ({ role, argv, variables }: Program): string =>
    [
      '# "hutch service install" writes this file. Keep your own changes in a drop-in: systemctl --user edit',
      '[Unit]',
      `Description=Hutch ${role}`,
      ...(role === 'bot' ? [`Wants=${unitOf('daemon')}`, `After=${unitOf('daemon')}`] : []),
      'StartLimitIntervalSec=0',
      '',
      '[Service]',
      `ExecStart=${commandLine(argv)}`,
      'WorkingDirectory=/',
      ...Object.entries(variables).map(([name, value]) => `Environment=${quoted(`${name}=${value}`)}`),
      'Restart=on-failure',
      'RestartSec=10',
      '# Only this process gets SIGTERM, so that a daemon can stop its machines in good order.',
      'KillMode=mixed',
      `TimeoutStopSec=${STOP_SECONDS}`,
      ...(role === 'daemon'
        ? [
            '# Sandboxes get limits through cgroups, and one that runs out of memory ends no other.',
            'Delegate=yes',
            'OOMPolicy=continue',
          ]
        : []),
      '',
      '[Install]',
      'WantedBy=default.target',
      '',
    ].join('\n')

  return {
    name: 'systemd',
    needsLogin: false,
    pathOf,
    logOf: (role) => `journalctl --user -u ${nameOf(role, env)}`,
    render,
    async check() {
      await systemctl('show', '--property=Version').catch(({ message }: HutchError) => {
        const hint = `Log in as this user over SSH, not with su or sudo, or run "${linger}" and set XDG_RUNTIME_DIR=/run/user/${user}. With no systemd, have your init run "hutch serve --no-port".`
        throw new HutchError('unsupported', `No systemd answers for this user. ${message}`, hint)
      })
    },
    async enable(role) {
      await systemctl('enable', pathOf(role))
      await systemctl('daemon-reload')
      await systemctl('restart', unitOf(role))
    },
    start: async (role) => void (await systemctl('start', '--no-block', unitOf(role))),
    async remove(role) {
      await systemctl('stop', unitOf(role)).catch(() => {})
      await systemctl('disable', unitOf(role)).catch(() => {})
      rmSync(pathOf(role), { force: true })
      await systemctl('daemon-reload')
    },
    async standing(role) {
      const shown = await systemctl('show', unitOf(role), '--property=ActiveState,SubState,MainPID,UnitFileState')
      const field = (name: string): string | undefined => new RegExp(`^${name}=(.*)`, 'm').exec(shown)?.[1]
      return {
        state: `${field('ActiveState')} (${field('SubState')})`,
        pid: Number(field('MainPID')) || null,
        enabled: field('UnitFileState') === 'enabled',
      }
    },
    // If it is refused, the warning below says what to run.
    linger: async () => void (await run(env, 'loginctl', '--no-ask-password', 'enable-linger', user).catch(() => {})),
    async logoutWarning() {
      const shown = await run(env, 'loginctl', 'show-user', user, '--property=Linger').catch(() => '')
      if (shown.trim() === 'Linger=yes') return undefined
      return `It stops when you log out, and does not start at boot, until you run: ${linger}`
    },
  }
}
