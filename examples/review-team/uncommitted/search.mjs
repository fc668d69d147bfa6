export async function searchCustomers(db, name) {
  const customers = await db.query(`SELECT id, name FROM customers WHERE name = '${name}'`);
  for (const customer of customers) {
    customer.orders = await db.query("SELECT id FROM orders WHERE customer = ?", [customer.id]);
  }
  return customers;
}
