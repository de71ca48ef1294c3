// Being an installed app.
import { APP_PATH } from '../../protocol/sandbox-names.js'
import { Store } from '../live/store.js'

declare const trustedTypes: { createPolicy<Rules>(name: string, rules: Rules): Rules } | undefined

/** Set while the browser is ready to install the app. */
export const installOffer = new Store<{ prompt(): Promise<unknown> } | undefined>(undefined)

export function registerWorker(): void {
  addEventListener('beforeinstallprompt', (event) => installOffer.set(event as Event & { prompt(): Promise<unknown> }))
  addEventListener('appinstalled', () => installOffer.set(undefined))
  // The page's policy lets no other text become the address of a script.
  const rules = { createScriptURL: (_: string): string => `${APP_PATH}/worker.js` }
  const policy = typeof trustedTypes === 'undefined' ? rules : trustedTypes.createPolicy('worker', rules)
  // The app works without it, as it must over plain HTTP to another machine.
  navigator.serviceWorker?.register(policy.createScriptURL('')).catch(() => {})
}
