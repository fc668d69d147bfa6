export function findCustomer(db, id) {
  return db.query("SELECT id, name FROM customers WHERE id = ?", [id]);
}
