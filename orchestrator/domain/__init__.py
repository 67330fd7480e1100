"""Types that the store and the workers share: states, stored messages, results and answers."""
