"""Plans, calendars, children made on first use, and suspension."""
