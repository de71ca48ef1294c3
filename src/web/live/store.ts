import { useSyncExternalStore } from 'react'

/** A value that lives outside React, and that components can follow. */
export class Store<Value> {
  readonly #listeners = new Set<() => void>()

  constructor(private value: Value) {}

  readonly get = (): Value => this.value

  readonly subscribe = (listener: () => void): (() => void) => {
    this.#listeners.add(listener)
    return () => this.#listeners.delete(listener)
  }

  set(value: Value): void {
    this.value = value
    for (const listener of this.#listeners) listener()
  }
}

export const useStore = <Value>(store: Store<Value>): Value => useSyncExternalStore(store.subscribe, store.get)

/** One that this browser keeps, and that all of its tabs share. */
export function kept<Value>(name: string, usual: Value): Store<Value> {
  const key = `hutch.${name}`
  const read = (): Value => {
    try {
      return JSON.parse(localStorage.getItem(key) ?? '')
    } catch {
      return usual
    }
  }
  const store = new Store(read())
  store.subscribe(() => localStorage.setItem(key, JSON.stringify(store.get())))
  addEventListener('storage', (event) => event.key === key && store.set(read()))
  return store
}
